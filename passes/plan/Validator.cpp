#include "passes/plan/Validator.h"

#include "passes/plan/Arena.h"
#include "passes/plan/MemoryMap.h"
#include "passes/plan/Schedule.h"

namespace oblea {
namespace {

using rt::Buffer;
using Fault = std::optional<std::string>;

Fault unless(bool holds, const Twine &fault) { return holds ? std::nullopt : Fault(fault.str()); }

template <typename Range> bool allBelow(const Range &numbers, size_t limit) {
  return llvm::all_of(numbers,
                      [&](int64_t number) { return number >= 0 && std::cmp_less(number, limit); });
}

Fault checkNumbers(const rt::Plan &plan) {
  if (plan.schedule.size() != plan.steps.size() ||
      !allBelow(plan.criticalPath, plan.steps.size()) ||
      !allBelow(buffersReadAtEnd(plan), plan.buffers.size()))
    return "the schedule or a result names a step or a buffer that does not exist";
  for (auto [number, buffer] : llvm::enumerate(plan.buffers)) {
    bool inArena = buffer.kind == Buffer::Arena && buffer.bytes > 0;
    if (buffer.where < 0 || buffer.bytes < 0 ||
        (buffer.kind == Buffer::Result && buffer.where >= std::ssize(plan.nodes)) ||
        (inArena && (buffer.where % rt::blockAlignment != 0 || buffer.where > plan.arenaBytes ||
                     buffer.bytes > plan.arenaBytes - buffer.where)))
      return ("buffer " + Twine(number) + " is misplaced").str();
  }
  for (auto [number, step, timing] : llvm::enumerate(plan.steps, plan.schedule))
    if (!allBelow(step.buffers, plan.buffers.size()) ||
        !allBelow(ArrayRef(step.inputCount), step.buffers.size() + 1) ||
        !allBelow(timing.after, number) || !allBelow(timing.events, number) ||
        !allBelow(ArrayRef(timing.stream), mostStreams))
      return ("step " + Twine(number) + " names a buffer, a step or a stream that it cannot use")
          .str();
  return std::nullopt;
}

class Replay {
public:
  /// `outputs` are those of a loop's body; a DAG has none.
  explicit Replay(const rt::Plan &plan, ArrayRef<int32_t> outputs = {})
      : plan(plan), outputs(outputs), isRound(!outputs.empty()), written(plan.buffers.size()) {
    for (const rt::Step &step : plan.steps)
      for (int32_t buffer : ArrayRef(step.buffers).drop_front(step.inputCount))
        written[buffer] = true;
  }

  Fault run() {
    for (; now < std::ssize(plan.steps); ++now) {
      advanceClock();
      if (Fault fault = replay(plan.steps[now]))
        return "step " + std::to_string(now) + " " + *fault;
    }
    clocks.emplace_back().fill(now);
    for (int32_t buffer : isRound ? SmallVector<int32_t>(outputs) : buffersReadAtEnd(plan))
      if (Fault fault = read(buffer))
        return "the result " + *fault;
    for (auto [number, buffer] : llvm::enumerate(plan.buffers))
      if (Fault fault =
              buffer.kind == Buffer::Result ? read(static_cast<int32_t>(number)) : std::nullopt)
        return "the result " + *fault;
    return std::nullopt;
  }

private:
  using Clock = std::array<int32_t, mostStreams>;

  /// What a range holds, and who has used it since.
  struct Contents {
    int32_t buffer = -1;
    int32_t writer = -1;
    SmallVector<int32_t, 2> readers;
  };

  void advanceClock() {
    const rt::Timing &timing = plan.schedule[now];
    Clock &clock = streams[timing.stream];
    for (int32_t other : timing.events)
      for (auto [own, theirs] : llvm::zip(clock, clocks[other]))
        own = std::max(own, theirs);
    clock[timing.stream] = now + 1;
    clocks.push_back(clock);
  }

  /// Whether the streams and events alone make the other step come first.
  bool isOver(int32_t other) const {
    return other < 0 || clocks.back()[plan.schedule[other].stream] > other;
  }

  Fault read(int32_t number) {
    const Buffer &buffer = plan.buffers[number];
    bool isGiven =
        !written[number] && buffer.kind != Buffer::Arena && buffer.kind != Buffer::Result;
    Fault fault;
    memory.forEach(buffer, [&](Contents &contents) {
      if (contents.buffer != (isGiven ? -1 : number) && buffer.bytes > 0)
        fault = ("reads buffer " + Twine(number) +
                 (contents.buffer < 0 ? " before it is written" : " while it is overwritten"))
                    .str();
      else if (!isOver(contents.writer))
        fault =
            ("races with step " + Twine(contents.writer) + ", which writes what it reads").str();
      contents.readers.push_back(now);
    });
    return fault;
  }

  Fault write(const rt::Step &step, int32_t position) {
    int32_t number = step.buffers[position];
    const Buffer &buffer = plan.buffers[number];
    if (buffer.kind == Buffer::Operand || buffer.kind == Buffer::Constant)
      return "writes to a constant";
    if (buffer.kind == Buffer::Argument &&
        (std::cmp_less(now, plan.firstCommit) || !isOver(lastCheck)))
      return "writes to an argument while the call can still fail";
    for (auto [other, input] :
         llvm::enumerate(ArrayRef(step.buffers).take_front(step.inputCount))) {
      const Buffer &source = plan.buffers[input];
      bool overlaps = source.kind == buffer.kind &&
                      (buffer.kind == Buffer::Arena ? source.where < buffer.where + buffer.bytes &&
                                                          buffer.where < source.where + source.bytes
                       : buffer.kind == Buffer::Argument ? source.storage == buffer.storage
                                                         : source.where == buffer.where);
      if (overlaps && (source.where != buffer.where ||
                       !llvm::is_contained(step.overwritable,
                                           std::pair(static_cast<int32_t>(other), position))))
        return ("overwrites buffer " + Twine(input) + " as it reads it").str();
    }
    bool alone = true;
    memory.forEach(buffer, [&](const Contents &contents) {
      alone = alone && contents.writer != now && isOver(contents.writer) &&
              llvm::all_of(contents.readers, [&](int32_t reader) { return isOver(reader); });
    });
    memory.assign(buffer, {number, now});
    commits = commits || buffer.kind == Buffer::Argument;
    return unless(alone, "races with another use of the memory of buffer " + Twine(number));
  }

  static Fault findFaultInRound(const rt::LoopStep &loop, size_t carried) {
    const rt::Plan &body = *loop.body;
    if (loop.next.size() != carried + 1 || !allBelow(loop.next, body.buffers.size()))
      return "a carried value has no buffer";
    Fault fault = checkNumbers(body);
    return fault ? fault : Replay(body, loop.next).run();
  }

  Fault replay(const rt::Step &step) {
    for (int32_t position = 0; position < std::ssize(step.buffers); ++position)
      if (Fault fault =
              position < step.inputCount ? read(step.buffers[position]) : write(step, position))
        return fault;
    if (const auto *loop = std::get_if<rt::LoopStep>(&step.work); loop && loop->body)
      if (Fault fault = findFaultInRound(*loop, step.buffers.size() - step.inputCount))
        return "is a loop in which " + *fault;
    if (step.needsHost())
      return unless(isRound || !commits, "can fail after an argument has changed");
    if (!std::holds_alternative<rt::CheckStep>(step.work))
      return std::nullopt;
    return unless(!commits && isOver(std::exchange(lastCheck, now)),
                  "can fail after an argument has changed, or out of turn");
  }

  const rt::Plan &plan;
  ArrayRef<int32_t> outputs;
  bool isRound;
  std::vector<bool> written;
  MemoryMap<Contents> memory;
  /// For each stream, how many of the plan's steps are known to be over on it.
  std::array<Clock, mostStreams> streams{};
  std::vector<Clock> clocks;
  int32_t now = 0;
  int32_t lastCheck = -1;
  bool commits = false;
};

} // namespace

Fault findFault(const rt::Plan &plan) {
  Fault fault = checkNumbers(plan);
  return fault ? fault : Replay(plan).run();
}

} // namespace oblea
