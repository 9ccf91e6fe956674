#pragma once

#include "test/gpu/simulator/Random.h"
#include "test/gpu/simulator/device/Memory.h"
#include "test/gpu/simulator/ptx/Kernel.h"

namespace oblea::sim {

inline uint64_t volume(Dimensions sizes) { return uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

constexpr Dimensions largestBlock{1024, 1024, 64}, largestGrid{0x7fffffff, 65535, 65535};

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Dimensions grid;
  Dimensions block;
  uint32_t dynamicSharedBytes = 0;
  std::vector<char> parameters;
};

/// Runs the blocks one at a time, in a random order. Returns the number of steps that threads took,
/// and throws a Failure for a trap.
uint64_t execute(const Launch &launch, Memory &memory, Random &random, uint64_t stepsPerBlock);

} // namespace oblea::sim
