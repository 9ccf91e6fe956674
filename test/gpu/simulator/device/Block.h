// The threads of one block at a time. Block.cpp moves them on, and Accesses.cpp does their loads
// and stores.
#pragma once

#include "test/gpu/simulator/device/Launch.h"

#include <bit>

namespace oblea::sim {

/// A bit for each lane of a warp.
using LaneMask = uint32_t;

template <typename Visit> void forEachLane(LaneMask lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1)
    visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

class Block {
public:
  Block(const Launch &launch, Memory &memory, Random &random, uint64_t stepLimit);

  void run(uint64_t blockIndex);
  uint64_t threadSteps() const { return stepsOfThreads; }

private:
  /// Lanes of one warp that are at the same step.
  struct Path {
    uint32_t step;
    LaneMask lanes;
    bool isWaiting = false;
  };

  /// An asynchronous copy that has read its source.
  struct Copy {
    const Step *step;
    unsigned lane;
    /// How many groups the lane had committed before.
    uint64_t group;
    uint64_t target;
    std::array<char, 16> bytes;
  };

  struct Warp {
    std::unique_ptr<Lanes[]> registers;
    /// Lanes that have exited are on none.
    std::vector<Path> paths;
    uint32_t firstThread = 0;
    /// When the lanes last met at a warp barrier.
    uint64_t synchronized = 0;
    std::vector<Copy> copies;
    std::array<uint64_t, warpSize> groups{};
  };

  /// The last write to a granule of shared memory, and the reads since.
  struct History {
    uint64_t written = 0;
    uint64_t read = 0;
    uint16_t writer = 0;
    /// A thread, perhaps with the flags below.
    uint16_t reader = 0;
  };
  enum : uint16_t { AndItsWarp = 1 << 10, AndOtherWarps = 1 << 11 };

  void runWarp(Warp &warp);
  void runPath(Warp &warp, Path path);
  void compute(Warp &warp, const Step &step, LaneMask lanes);
  static Path &join(Warp &warp, Path path);
  void meet(Warp &warp, uint32_t stepIndex, LaneMask lanes);
  void exchange(Warp &warp, const Step &step, LaneMask lanes);
  static void multiply(Warp &warp, const FragmentProduct &product);
  bool releaseBarrier();

  /// One lane's load or store.
  struct Access {
    const Warp &warp;
    const Step &step;
    unsigned lane;
    unsigned bytes;
    uint64_t address;
  };
  void access(Warp &warp, const Step &step, LaneMask lanes);
  void loadParameter(Warp &warp, const Step &step, LaneMask lanes);
  void copyAsynchronously(Warp &warp, const Step &step, LaneMask lanes);
  char *reachTarget(const Warp &warp, const Copy &copy);
  char *reachGlobal(const Access &access);
  char *reachShared(const Access &access, uint64_t address);
  char *reachLocal(const Access &access, uint64_t address);
  char *reach(const Access &access, Storage &storage, uint64_t offset) const;
  uint64_t offsetAmong(const std::vector<Extent> &variables, const Access &access,
                       uint64_t address) const;
  bool isOrdered(const Access &access, uint64_t time, unsigned other) const;

  [[noreturn]] void trap(Result result, const Warp &warp, const Step &step, unsigned lane,
                         const std::string &reason) const;
  [[noreturn]] void trap(Result result, Access access, const std::string &reason) const;

  const Launch &launch;
  const Kernel &kernel;
  Memory &memory;
  Random &random;
  const uint64_t stepLimit;
  const uint32_t threads;
  std::vector<Warp> warps;
  uint64_t stepsOfWarps = 0;
  uint64_t stepsOfThreads = 0;
  Allocation *recent = nullptr;

  std::vector<Extent> sharedVariables;
  std::vector<char> shared;
  std::vector<History> histories;
  const unsigned granuleShift;
  /// Advances with each block and each barrier of either kind.
  uint64_t now = 0;
  uint64_t blockStarted = 0;
  uint64_t barrierPassed = 0;

  const uint64_t localStride;
  Storage local;
};

} // namespace oblea::sim
