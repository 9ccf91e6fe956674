// The rounds of a loop whose body is a plan.
#include "runtime/plan/Loops.h"

#include <algorithm>
#include <bit>

namespace oblea::rt {

/// What the rounds of one loop run in.
struct Loops::Workspace {
  Machine::Memory memory;
  /// Of the body's buffers.
  std::vector<char *> addresses;
  /// The buffers that move from round to round.
  struct Moving {
    int32_t buffer;
    bool isArgument;
    int64_t number;
  };
  std::vector<Moving> moving;
  char *again = nullptr;
  std::vector<char *> spares;
  /// For each carried value: the one whose memory it takes after a round, or else -1 and the one
  /// whose memory becomes its next spare.
  std::vector<std::pair<int64_t, int64_t>> moves;
  std::vector<char *> before;
  std::vector<BoundStep> bound;

  /// A push whose record is taken when the round starts, so that kernels compute entries into it.
  struct EarlyPush {
    size_t step;
    const RecordLayout *layout;
    /// Such an entry's buffer, and its number.
    std::vector<std::pair<int32_t, size_t>> entries;
    /// The others.
    std::vector<size_t> copied;
    /// Of those, the carried values which no step overwrites, with the numbers of those.
    /// They are computed in the tape's memory, and so need no copy.
    std::vector<std::pair<size_t, size_t>> carried;
    /// For each entry, where it lies if it is one of those.
    std::vector<char *> given;
  };
  std::optional<EarlyPush> push;
};

Loops::Workspace *Loops::workspaceOf(Running &running) {
  std::shared_ptr<Workspace> &known = workspaces[&running.loop];
  if (known)
    return known.get();
  const Plan &body = *running.loop.body;
  auto space = std::make_shared<Workspace>();
  std::vector<int64_t> heirs(running.carried, -1);
  std::vector<int64_t> offsets(running.carried);
  int64_t again = roundUp(machine.arenaBytesOf(body), blockAlignment);
  int64_t bytes = again + blockAlignment;
  // A load waits for a recent store to the same place in another page, so a large value's spare
  // starts half a page from where the value does.
  constexpr int64_t page = 4096;
  auto isSkewed = [&](size_t i) { return machine.isHost && running.bytes[i] >= 16 * page; };
  for (size_t i = 0; i < running.carried; ++i) {
    const Buffer &next = body.buffers[running.loop.next[i + 1]];
    space->moves.emplace_back(next.kind == Buffer::Argument ? next.where : -1, -1);
    if (next.kind == Buffer::Argument)
      heirs[next.where] = static_cast<int64_t>(i);
    else
      offsets[i] = std::exchange(bytes, bytes + roundUp(next.bytes, blockAlignment) +
                                            (isSkewed(i) ? page : 0));
  }
  // Loops that follow each other take the same block, where the pool would keep one of each size.
  for (size_t i = 0; body.arenaBytes >= largeArena && i < running.plan.steps.size(); ++i)
    if (const auto *other = std::get_if<LoopStep>(&running.plan.steps[i].work);
        other && other->body)
      bytes = std::max(bytes, machine.arenaBytesOf(*other->body));
  space->memory = machine.allocate(bytes);
  if (!space->memory)
    return nullptr;
  char *start = space->memory.get();
  space->again = start + again;
  for (int64_t i = 0; auto &[source, freed] : space->moves) {
    int64_t gap = std::bit_cast<int64_t>(running.addresses[i]) + page / 2 -
                  std::bit_cast<int64_t>(start + offsets[i]);
    space->spares.push_back(start + offsets[i] + (isSkewed(i) ? gap & (page - blockAlignment) : 0));
    freed = i++;
    while (source < 0 && heirs[freed] >= 0)
      freed = heirs[freed];
  }
  for (const Buffer &buffer : body.buffers) {
    bool isArgument = buffer.kind == Buffer::Argument;
    if (buffer.kind != Buffer::Arena && (isArgument || buffer.where != 0))
      space->moving.push_back({static_cast<int32_t>(space->addresses.size()), isArgument,
                               isArgument ? buffer.where : buffer.where - 1});
    space->addresses.push_back(buffer.kind == Buffer::Arena ? start + buffer.where : space->again);
  }
  space->before.resize(running.carried);
  space->bound = machine.bind(body);
  if (machine.isHost)
    findEarlyPush(running, *space);
  return (known = std::move(space)).get();
}

/// Whether its argument with this number is as it was when the steps have run.
static bool staysIntact(const Plan &body, int64_t argument) {
  auto isThere = [&](int32_t number) {
    return body.buffers[number].kind == Buffer::Argument && body.buffers[number].where == argument;
  };
  return std::ranges::none_of(body.steps, [&](const Step &step) {
    return std::ranges::any_of(std::span(step.buffers).subspan(step.inputCount), isThere);
  });
}

/// Whether each round pushes one record on the loop's own tape, and does no more to any.
static bool pushesOnce(const LoopStep &loop) {
  return loop.tape >= 0 && std::ranges::count_if(loop.body->steps, &Step::needsHost) == 1;
}

void Loops::findEarlyPush(const Running &running, Workspace &space) {
  const Plan &body = *running.loop.body;
  std::vector<bool> isComputed(body.buffers.size());
  for (size_t number = 0; number < body.steps.size() && !space.push; ++number) {
    const Step &step = body.steps[number];
    if (std::holds_alternative<KernelStep>(step.work) ||
        std::holds_alternative<MatmulStep>(step.work))
      for (int32_t buffer : std::span(step.buffers).subspan(step.inputCount))
        isComputed[buffer] = body.buffers[buffer].kind == Buffer::Arena;
    const auto *tape = std::get_if<TapeStep>(&step.work);
    if (!tape || !tape->pushes || tape->tapes != 1)
      continue;
    space.push = {number, &layoutOf(*tape)};
    space.push->given.resize(tape->bytes.size());
    std::vector<bool> isTaken(running.carried);
    for (size_t i = 0; i < tape->bytes.size(); ++i) {
      int32_t buffer = step.buffers[i + 1];
      int64_t at = body.buffers[buffer].where;
      if (isComputed[buffer]) {
        isComputed[buffer] = false;
        space.push->entries.emplace_back(buffer, i);
        continue;
      }
      space.push->copied.push_back(i);
      if (RecordLayout::isApart(tape->bytes[i]) && pushesOnce(running.loop) &&
          body.buffers[buffer].kind == Buffer::Argument && std::cmp_less(at, running.carried) &&
          !isTaken[at] && space.moves[at] == std::pair(int64_t{-1}, at) && staysIntact(body, at)) {
        isTaken[at] = true;
        space.push->carried.emplace_back(i, at);
      }
    }
  }
}

std::optional<Loops::RoundCost> Loops::costOfRound(Running &running) {
  Workspace *space = running.loop.body && pushesOnce(running.loop) ? workspaceOf(running) : nullptr;
  if (!space || !space->push)
    return std::nullopt;
  const RecordLayout &layout = *space->push->layout;
  RoundCost cost{.recorded = layout.bytes};
  for (size_t number : layout.apart)
    cost.recorded += layout.sizes[number];
  // A processor does about four operations for each byte that it moves within its caches.
  for (const Step &step : running.loop.body->steps)
    cost.work += step.needsHost() ? 0 : step.bytes + step.flops / 4;
  return cost;
}

char *Loops::openRecord(Running &running, Workspace &space) {
  Workspace::EarlyPush &push = space.push.value();
  for (auto [entry, value] : push.carried) {
    push.given[entry] = running.isOnTape ? running.addresses[value] : nullptr;
    running.spares[value] = memory->allocateApart(running.bytes[value]);
    if (!running.spares[value])
      return nullptr;
  }
  running.isOnTape = true;
  char *record = memory->newRecord(*push.layout, push.given);
  if (record)
    for (auto [buffer, entry] : push.entries)
      space.addresses[buffer] = push.layout->entryOf(record, entry);
  return record;
}

void Loops::leaveTape(Running &running, Workspace &space) {
  const Workspace::EarlyPush &push = space.push.value();
  for (auto [buffer, entry] : push.entries)
    space.addresses[buffer] = space.memory.get() + running.loop.body->buffers[buffer].where;
  // Its spare is part of a record. The value itself is not yet, and may serve as the next spare.
  if (std::exchange(running.isOnTape, false))
    for (auto [entry, value] : push.carried)
      running.spares[value] = space.spares[value];
}

bool Loops::runSteps(const Plan &body, Workspace &space, char *record) {
  char **addresses = space.addresses.data();
  for (size_t number = 0, count = body.steps.size(); number < count; ++number) {
    const Step &step = body.steps[number];
    if (!space.bound.empty() && space.bound[number]) {
      space.bound[number].run(addresses);
      launches += step.isLaunch;
    } else if (!space.push || number != space.push->step) {
      if (!run(body, number, addresses, space.memory.get()))
        return false;
    } else if (record) {
      std::memcpy(record, addresses[step.buffers.front()], sizeof(char *));
      const RecordLayout &layout = *space.push->layout;
      for (size_t i : space.push->copied) {
        char *source = addresses[step.buffers[i + 1]];
        if (char *entry = layout.entryOf(record, i); entry != source)
          machine.copy(entry, source, layout.sizes[i]);
      }
      std::memcpy(addresses[step.buffers.back()], static_cast<void *>(&record), sizeof(char *));
    }
  }
  return true;
}

int64_t Loops::runBody(Running &running, int64_t most) {
  Workspace *space = workspaceOf(running);
  if (!space)
    return -1;
  if (running.spares.empty())
    running.spares = space->spares;
  const Plan &body = *running.loop.body;
  if (running.skipsRecords)
    leaveTape(running, *space);
  TapeMemory::Mark mark = memory->mark();
  int64_t rounds = 0;
  for (; running.again && rounds < most; ++rounds) {
    bool records = space->push && !running.skipsRecords;
    char *record = records ? openRecord(running, *space) : nullptr;
    if (records && !record)
      return -1;
    for (auto [buffer, isArgument, number] : space->moving)
      space->addresses[buffer] = (isArgument ? running.addresses : running.spares)[number];
    if (!runSteps(body, *space, record))
      return -1;
    char again = 0;
    if (!checkInterrupt() || !machine.read(again, space->addresses[running.loop.next[0]]))
      return -1;
    running.again = again;
    std::copy_n(running.addresses.begin(), running.carried, space->before.begin());
    for (size_t i = 0; i < running.carried; ++i) {
      auto [source, freed] = space->moves[i];
      running.addresses[i] = source >= 0 ? space->before[source]
                                         : std::exchange(running.spares[i], space->before[freed]);
    }
    if (!running.loop.records)
      memory->reset(mark);
  }
  return rounds;
}

} // namespace oblea::rt
