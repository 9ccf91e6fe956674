// Replays a plan on the CPU. Whatever can fail comes before the first write to an argument, so a
// call that fails has changed none of them.
#include "runtime/cuda/Executor.h"

#include "runtime/plan/Loops.h"
#include "runtime/plan/Replay.h"
#include "runtime/plan/Scatters.h"
#include "runtime/plan/Staging.h"
#include "runtime/plan/Steps.h"
#include "runtime/system/Counters.h"
#include "runtime/system/Guard.h"
#include "runtime/system/Stack.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/tensor/Tensor.h"

#include <chrono>
#include <cstring>

namespace oblea::rt {
namespace {

template <typename Work> bool perform(const Work &work, const StepContext &context) {
  rt::run(work, context);
  return true;
}

bool perform(const CopyStep &copy, const StepContext &context) {
  if (copy.picked == 0)
    copyElements(copy.type, context.buffers[1], copy.target, context.buffers[0],
                 Layout::rowMajor(copy.target.shape()));
  else
    copyToPositions(copy, context);
  return true;
}

bool perform(const CheckStep &check, const StepContext &context) {
  return !*context.buffers[0] || failCheck(check, context.buffers);
}

// `Loops` runs these two.
bool perform(const LoopStep &, const StepContext &) { return false; }
bool perform(const TapeStep &, const StepContext &) { return false; }

bool perform(const Step &step, char *const *addresses, char *scratch, int threads) {
  SmallBuffer<char *, 16> operands;
  for (int32_t buffer : step.buffers)
    operands.push(addresses[buffer]);
  StepContext context{operands.data(), scratch, threads};
  return std::visit([&](const auto &work) { return perform(work, context); }, step.work);
}

class Processor final : public Machine {
public:
  Processor(char *scratch, int threads) : Machine(true), scratch(scratch), threads(threads) {}

  [[gnu::flatten]] bool launch(const Plan &plan, size_t step, char *const *addresses,
                               char *) override {
    return perform(plan.steps[step], addresses, scratch, threads);
  }
  std::vector<BoundStep> bind(const Plan &plan) override {
    std::vector<BoundStep> steps;
    steps.reserve(plan.steps.size());
    for (const Step &step : plan.steps)
      steps.emplace_back(step, scratch, threads);
    return steps;
  }
  int64_t arenaBytesOf(const Plan &plan) const override { return plan.arenaBytes; }
  Memory allocate(int64_t bytes) override {
    counters.allocatedBytes.add(bytes);
    auto block = std::make_shared<ScopedBlock>(std::max<int64_t>(bytes, 1));
    return block->failed() ? nullptr : Memory(block, block->data());
  }
  bool copy(char *target, const char *source, int64_t bytes) override {
    constexpr int64_t piece = 128 << 10;
    if (bytes < 2 * piece)
      std::memcpy(target, source, bytes);
    else
      parallelFor(divideUp(bytes, piece), threads, [&](int64_t task, int) {
        std::memcpy(target + task * piece, source + task * piece,
                    std::min(piece, bytes - task * piece));
      });
    return true;
  }
  bool toHost(char *host, const char *source, int64_t bytes) override {
    return copy(host, source, bytes);
  }
  bool fromHost(char *target, const char *host, int64_t bytes) override {
    return copy(target, host, bytes);
  }

private:
  char *scratch;
  int threads;
};

/// Made at a call's first loop, and holds its tapes.
struct LoopState {
  LoopState(char *scratch, int threads) : processor(scratch, threads) {}
  Processor processor;
  Loops loops{processor};
};

[[gnu::noinline]] bool runOnHost(std::unique_ptr<LoopState> &state, Replay &replay, size_t step,
                                 char *arena, char *scratch, int threads) {
  return catchingExceptions([&] {
    if (!state)
      state = std::make_unique<LoopState>(scratch, threads);
    return state->loops.run(replay.plan, step, replay.addresses.data(), arena);
  });
}

int64_t scratchBytes(const Plan &plan, int threads) {
  int64_t most = 0;
  for (const Step &step : plan.steps)
    std::visit(
        [&](const auto &work) {
          if constexpr (requires { rt::scratchBytes(work, threads); })
            most = std::max(most, rt::scratchBytes(work, threads));
          else if constexpr (requires { work.body; })
            most = std::max(most, work.body ? scratchBytes(*work.body, threads) : 0);
        },
        step.work);
  return most;
}

bool runSteps(Replay &replay, char *arena, char *scratch, int threads,
              std::unique_ptr<LoopState> &state) {
  using Clock = std::chrono::steady_clock;
  const Plan &plan = replay.plan;
  bool timed = !plan.stepTimes.empty();
  int64_t launches = 0;
  bool succeeded = true;
  for (size_t i = 0; succeeded && i < plan.steps.size(); ++i) {
    const Step &step = plan.steps[i];
    auto start = timed ? Clock::now() : Clock::time_point();
    succeeded = (i > plan.firstCommit || checkInterrupt()) &&
                (step.needsHost() ? runOnHost(state, replay, i, arena, scratch, threads)
                                  : perform(step, replay.addresses.data(), scratch, threads));
    if (timed)
      plan.stepTimes[i] =
          std::min(plan.stepTimes[i], std::chrono::nanoseconds(Clock::now() - start).count());
    launches += succeeded && step.isLaunch;
  }
  if (timed)
    ++plan.timedReplays;
  counters.kernelLaunches.add(launches + (state ? state->loops.launches : 0));
  return succeeded;
}

bool runIn(Replay &replay, char *arena, char *scratch, int threads, Slot *result) {
  if (!replay.allocateNodes())
    return false;
  replay.locateBuffers(arena);
  std::unique_ptr<LoopState> state;
  if (!runSteps(replay, arena, scratch, threads, state))
    return false;
  replay.finish(result);
  return true;
}

/// The arena, less the padding of its last buffer, and the scratch memory each get guard pages.
[[gnu::cold, gnu::noinline]] bool runGuarded(Replay &replay, int64_t scratchBytes, int threads,
                                             Slot *result) {
  int64_t arenaBytes = 1;
  for (const Buffer &buffer : replay.plan.buffers)
    if (buffer.kind == Buffer::Arena)
      arenaBytes = std::max(arenaBytes, buffer.where + buffer.bytes);
  ScopedBlock arena(roundUp(arenaBytes, sizeof(Slot)));
  ScopedBlock scratch(roundUp(scratchBytes, sizeof(Slot)));
  return !arena.failed() && !scratch.failed() &&
         runIn(replay, arena.data(), scratch.data(), threads, result);
}

bool runPlan(const Plan &plan, Object *const *objects, Slot *slots, Slot *result) {
  Replay replay(plan, objects, slots);
  if (plan.arenaBytes != 0)
    counters.allocatedBytes.add(plan.arenaBytes);
  if (plan.device)
    return cuda::execute(replay, result);
  int threads = threadCount();
  int64_t scratch = scratchBytes(plan, threads);
  if (guardMode != GuardMode::Off) [[unlikely]]
    return runGuarded(replay, scratch, threads, result);
  alignas(blockAlignment) std::array<char, 4096> small;
  int64_t bytes = plan.arenaBytes + scratch;
  ScopedBlock large(bytes > std::ssize(small) ? bytes : 0);
  char *arena = large.data() ? large.data() : small.data();
  return !large.failed() && runIn(replay, arena, arena + plan.arenaBytes, threads, result);
}

[[gnu::noinline]] bool runStaged(const Plan &plan, Object *const *objects, Slot *slots,
                                 Slot *result) {
  Staging staging;
  if (!staging.begin(plan, objects) || !runPlan(plan, objects, slots, result))
    return false;
  if (staging.end())
    return true;
  if (plan.result >= 0 && plan.nodes[plan.result].type->isReference())
    release(asObject(std::exchange(*result, 0)));
  return false;
}

} // namespace

[[gnu::flatten]] bool execute(const Plan &plan, Object *const *objects, Slot *slots, Slot *result) {
  return Staging::isNeeded(plan, objects) ? runStaged(plan, objects, slots, result)
                                          : runPlan(plan, objects, slots, result);
}

} // namespace oblea::rt
