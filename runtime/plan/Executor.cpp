// Replays a plan on the CPU. Everything that the call needs is allocated before the first step, so
// a call that fails has changed none of its arguments.
#include "runtime/cuda/Executor.h"

#include "runtime/plan/Replay.h"
#include "runtime/plan/Staging.h"
#include "runtime/plan/Steps.h"
#include "runtime/system/Counters.h"
#include "runtime/system/Guard.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/tensor/Tensor.h"

#include <chrono>

namespace oblea::rt {
namespace {

template <typename Work> bool perform(const Work &work, const StepContext &context) {
  rt::run(work, context);
  return true;
}

bool perform(const CopyStep &copy, const StepContext &context) {
  copyElements(copy.type, context.buffers[1], copy.target, context.buffers[0],
               Layout::rowMajor(copy.target.shape()));
  return true;
}

bool perform(const CheckStep &check, const StepContext &context) {
  return !*context.buffers[0] || failCheck(check, context.buffers);
}

bool runSteps(Replay &replay, char *scratch, int threads) {
  using Clock = std::chrono::steady_clock;
  const Plan &plan = replay.plan;
  bool timed = !plan.stepTimes.empty();
  int64_t launches = 0;
  bool succeeded = true;
  for (size_t i = 0; succeeded && i < plan.steps.size(); ++i) {
    const Step &step = plan.steps[i];
    SmallBuffer<char *, 16> operands;
    for (int32_t buffer : step.buffers)
      operands.push(replay.addresses[buffer]);
    StepContext context{operands.data(), scratch, threads};
    auto start = timed ? Clock::now() : Clock::time_point();
    succeeded = (i > plan.firstCommit || checkInterrupt()) &&
                std::visit([&](const auto &work) { return perform(work, context); }, step.work);
    if (timed)
      plan.stepTimes[i] =
          std::min(plan.stepTimes[i], std::chrono::nanoseconds(Clock::now() - start).count());
    launches += succeeded && step.isLaunch;
  }
  if (timed)
    ++plan.timedReplays;
  counters.kernelLaunches.add(launches);
  return succeeded;
}

bool runIn(Replay &replay, char *arena, char *scratch, int threads, Slot *result) {
  if (!replay.allocateNodes())
    return false;
  replay.locateBuffers(arena);
  if (!runSteps(replay, scratch, threads))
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
  if (plan.device)
    return cuda::execute(replay, result);
  int threads = threadCount();
  int64_t scratch = 0;
  for (const Step &step : plan.steps)
    std::visit(
        [&](const auto &work) {
          if constexpr (requires { scratchBytes(work, threads); })
            scratch = std::max(scratch, scratchBytes(work, threads));
        },
        step.work);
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
