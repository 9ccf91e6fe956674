#include "passes/plan/Schedule.h"

#include "passes/plan/MemoryMap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace oblea {
namespace {

/// A fixed model, so that a plan does not depend on the machine's mood: one core's bandwidth or
/// arithmetic, whichever binds, plus a launch.
int64_t estimate(const rt::Step &step) { return 100 + std::max(step.bytes / 20, step.flops / 50); }

/// Dependences come from memory alone, so reusing a place in the arena orders steps just as data
/// does. Checks stay in order, and before whatever writes to an argument.
void findDependences(rt::Plan &plan, Checks checks) {
  struct Use {
    int32_t writer = -1;
    llvm::SmallVector<int32_t, 2> readers;
  };
  MemoryMap<Use> memory;
  int32_t lastCheck = -1;
  for (int32_t number = 0; number < std::ssize(plan.steps); ++number) {
    const rt::Step &step = plan.steps[number];
    std::vector<int32_t> &after = plan.schedule[number].after;
    for (auto [position, index] : llvm::enumerate(step.buffers)) {
      const rt::Buffer &buffer = plan.buffers[index];
      bool writes = std::cmp_greater_equal(position, step.inputCount);
      memory.forEach(buffer, [&](Use &use) {
        after.push_back(use.writer);
        if (writes)
          llvm::append_range(after, use.readers);
        else
          use.readers.push_back(number);
      });
      if (writes)
        memory.assign(buffer, {number});
      if (writes && (buffer.kind == rt::Buffer::Argument || checks == Checks::BeforeAllLaterSteps))
        after.push_back(lastCheck);
    }
    if (std::holds_alternative<rt::CheckStep>(step.work))
      after.push_back(std::exchange(lastCheck, number));
    llvm::sort(after);
    after.erase(llvm::unique(after), after.end());
    std::erase_if(after, [&](int32_t other) { return other < 0 || other == number; });
  }
}

int64_t finishOf(const rt::Timing &timing) { return timing.earliest + timing.duration; }

/// Each step goes where it could start soonest; on a tie, behind the step that it follows.
void assignStreams(rt::Plan &plan) {
  std::vector<rt::Timing> &timings = plan.schedule;
  // For each stream, the last of its steps that is known to be over.
  using Clock = std::array<int32_t, mostStreams>;
  Clock tails;
  tails.fill(-1);
  const Clock start = tails;
  std::vector<Clock> clocks;
  std::vector<int64_t> finishes;
  for (auto [step, timing] : llvm::zip_equal(plan.steps, timings)) {
    int64_t ready = 0;
    for (int32_t other : timing.after)
      ready = std::max(ready, finishes[other]);
    auto rank = [&](int32_t stream) {
      int32_t tail = tails[stream];
      return std::tuple(std::max(ready, tail < 0 ? 0 : finishes[tail]),
                        !llvm::binary_search(timing.after, tail), stream);
    };
    auto best = rank(0);
    for (int32_t stream = 1; stream < mostStreams; ++stream)
      best = std::min(best, rank(stream));
    timing.stream = std::get<2>(best);

    Clock clock = tails[timing.stream] < 0 ? start : clocks[tails[timing.stream]];
    for (int32_t other : llvm::reverse(timing.after)) {
      if (clock[timings[other].stream] >= other)
        continue;
      timing.events.push_back(other);
      for (auto [own, theirs] : llvm::zip(clock, clocks[other]))
        own = std::max(own, theirs);
    }
    clock[timing.stream] = tails[timing.stream] = static_cast<int32_t>(clocks.size());
    clocks.push_back(clock);
    finishes.push_back(std::get<0>(best) + estimate(step));
  }
}

} // namespace

void schedule(rt::Plan &plan, Checks checks) {
  plan.schedule.assign(plan.steps.size(), {});
  findDependences(plan, checks);
  assignStreams(plan);
}

void estimateTimes(rt::Plan &plan) {
  if (plan.steps.empty())
    return;
  std::vector<rt::Timing> &timings = plan.schedule;
  auto byFinish = [&](int32_t left, int32_t right) {
    return finishOf(timings[left]) < finishOf(timings[right]);
  };
  int32_t last = 0;
  for (auto [number, timing] : llvm::enumerate(timings)) {
    timing.duration = estimate(plan.steps[number]);
    for (int32_t other : timing.after) {
      timing.earliest = std::max(timing.earliest, finishOf(timings[other]));
      timing.wavefront = std::max(timing.wavefront, timings[other].wavefront + 1);
    }
    last = std::max(last, static_cast<int32_t>(number), byFinish);
  }
  for (rt::Timing &timing : timings)
    timing.latest = finishOf(timings[last]) - timing.duration;
  for (rt::Timing &timing : llvm::reverse(timings))
    for (int32_t other : timing.after)
      timings[other].latest =
          std::min(timings[other].latest, timing.latest - timings[other].duration);

  for (plan.criticalPath = {last}; !timings[last].after.empty(); plan.criticalPath.push_back(last))
    last = *std::ranges::max_element(timings[last].after, byFinish);
  std::ranges::reverse(plan.criticalPath);
}

} // namespace oblea
