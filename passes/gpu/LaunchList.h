// The launches of a plan while they are being added, a step at a time.
#pragma once

#include "passes/gpu/Launches.h"
#include "passes/plan/Schedule.h"

namespace oblea::gpu {

using rt::cuda::Argument;
using rt::cuda::Launch;
using Arguments = std::vector<Argument>;

/// Blocks stride over the rest.
constexpr int64_t mostBlocks = 1 << 30;

inline void append(Arguments &arguments, ArrayRef<int64_t> values) {
  for (int64_t value : values)
    arguments.push_back({Argument::Immediate, value});
}

class LaunchList {
public:
  /// With `isAlone`, it gets one step, which the host puts in order with the others.
  LaunchList(const rt::Plan &plan, Features features, ModuleSource modules, bool isAlone = false);

  void beginStep(const rt::Step &next);
  /// Whether all has gone well so far.
  bool endStep();
  std::shared_ptr<const rt::cuda::Program> finish();

  // For the current step.

  size_t bufferCount() const { return step->buffers.size(); }
  const rt::Buffer &bufferAt(size_t position) const {
    return plan.buffers[step->buffers[position]];
  }
  /// A scalar of the prologue has no address on the device, and is first put there.
  Argument addressOf(size_t position, int64_t offset = 0);
  /// Memory for the length of the step.
  Argument scratch(int64_t bytes);
  /// Puts them into such memory, 8 bytes each.
  Argument tabulate(ArrayRef<Argument> words);

  /// `lower` fills a `gpu.module`.
  Module compile(std::string key, llvm::function_ref<void(Operation *)> lower);
  /// For code that depends on one type.
  Module compile(const Twine &name, rt::DType type,
                 llvm::function_ref<void(Type, Operation *)> lower);
  void fail(rt::ErrorCode code, const Twine &message);

  Launch &launch(Module module, StringRef entry, int64_t blocks, int64_t threads,
                 Arguments arguments);
  void launchThreads(Module module, StringRef entry, int64_t count, Arguments arguments);
  /// From row-major elements to a target with these strides.
  void addCopy(rt::DType type, Argument source, Argument target, ArrayRef<int64_t> extents,
               ArrayRef<int64_t> strides);
  /// Of the step's first buffer. Later launches do nothing if it fails.
  void addCheck();

  const Features features;

private:
  int32_t number() const { return static_cast<int32_t>(step - plan.steps.data()); }
  const rt::Timing &timing() const { return alone ? *alone : plan.schedule[number()]; }

  struct Stream {
    int64_t scratchBytes = 0;
    int32_t lastUser = -1;
  };

  const rt::Plan &plan;
  ModuleSource modules;
  std::optional<rt::Timing> alone;
  std::shared_ptr<rt::cuda::Program> program = std::make_shared<rt::cuda::Program>();
  bool failed = false;
  /// Where the checks' flags start, and the latest of them.
  int64_t flags = 0;
  Argument guard;
  std::array<Stream, mostStreams> streams;
  /// By step.
  std::vector<int32_t> lastLaunches;

  const rt::Step *step = nullptr;
  size_t firstLaunch = 0;
  int64_t scratchUsed = 0;
};

} // namespace oblea::gpu
