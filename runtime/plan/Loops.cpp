#include "runtime/plan/Loops.h"

#include "runtime/system/Stack.h"

#include <algorithm>
#include <cstring>
#include <limits>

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
    /// Such an entry's buffer, and its offset in the record.
    std::vector<std::pair<int32_t, int64_t>> entries;
    char *record = nullptr;
  };
  std::optional<EarlyPush> push;
};

bool Loops::run(const Plan &plan, size_t number, char **addresses, char *arena) {
  const Step &step = plan.steps[number];
  if (!step.needsHost()) {
    launches += step.isLaunch;
    return machine.launch(plan, number, addresses, arena);
  }
  if (const auto *tape = std::get_if<TapeStep>(&step.work))
    return tape->pushes ? push(step, addresses) : pop(plan, step, addresses, arena);
  ++depth;
  bool succeeded = checkStack() && runLoop(plan, step, addresses);
  if (--depth == 0)
    workspaces.clear();
  return succeeded;
}

bool Loops::runLoop(const Plan &plan, const Step &step, char *const *addresses) {
  std::span<const int32_t> buffers = step.buffers;
  std::span<const int32_t> inputs = buffers.subspan(1, step.inputCount - 1);
  Running running{std::get<LoopStep>(step.work), buffers.size() - step.inputCount};
  char enter = 0;
  if (!machine.toHost(&enter, addresses[buffers[0]], 1))
    return false;
  running.addresses.reserve(inputs.size());
  running.bytes.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    char *given = addresses[inputs[i]];
    char *place = i < running.carried ? addresses[buffers[step.inputCount + i]] : given;
    running.addresses.push_back(place);
    running.bytes.push_back(plan.buffers[inputs[i]].bytes);
    if (place != given && !machine.copy(place, given, running.bytes[i]))
      return false;
  }
  if (!enter)
    return true;
  std::vector<char *> results(running.addresses.begin(),
                              running.addresses.begin() + std::ptrdiff_t(running.carried));
  launches += !running.loop.body;
  return (running.loop.tape >= 0 ? runAndRecord(running)
                                 : runRounds(running, std::numeric_limits<int64_t>::max()) >= 0) &&
         moveResults(running, results);
}

/// The carried values have changed places with their spares, and perhaps with each other.
bool Loops::moveResults(const Running &running, std::span<char *const> results) {
  std::vector<Machine::Memory> aside(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    char *now = running.addresses[i];
    if (now == results[i] || std::ranges::find(results, now) == results.end())
      continue;
    aside[i] = machine.allocate(running.bytes[i]);
    if (!aside[i] || !machine.copy(aside[i].get(), now, running.bytes[i]))
      return false;
  }
  for (size_t i = 0; i < results.size(); ++i)
    if (char *now = aside[i] ? aside[i].get() : running.addresses[i];
        now != results[i] && !machine.copy(results[i], now, running.bytes[i]))
      return false;
  return true;
}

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
    findEarlyPush(body, *space);
  return (known = std::move(space)).get();
}

void Loops::findEarlyPush(const Plan &body, Workspace &space) {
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
    for (size_t i = 0; i < tape->bytes.size(); ++i)
      if (int32_t buffer = step.buffers[i + 1]; isComputed[buffer]) {
        isComputed[buffer] = false;
        space.push->entries.emplace_back(buffer, space.push->layout->offsets[i]);
      }
  }
}

bool Loops::runSteps(const Plan &body, Workspace &space) {
  char **addresses = space.addresses.data();
  Workspace::EarlyPush *early = space.push ? &*space.push : nullptr;
  if (early) {
    early->record = memory->allocate(early->layout->bytes, early->layout->alignment);
    if (!early->record)
      return false;
    for (auto [buffer, offset] : early->entries)
      addresses[buffer] = early->record + offset;
  }
  for (size_t number = 0, count = body.steps.size(); number < count; ++number) {
    if (!space.bound.empty() && space.bound[number]) {
      space.bound[number].run(addresses);
      launches += body.steps[number].isLaunch;
      continue;
    }
    if (!early || number != early->step) {
      if (!run(body, number, addresses, space.memory.get()))
        return false;
      continue;
    }
    const Step &step = body.steps[number];
    std::memcpy(early->record, addresses[step.buffers.front()], sizeof(char *));
    if (!fill(early->record, *early->layout, step, addresses, 0))
      return false;
    std::memcpy(addresses[step.buffers.back()], static_cast<void *>(&early->record),
                sizeof(char *));
  }
  return true;
}

int64_t Loops::runRounds(Running &running, int64_t most) {
  return running.loop.body ? runBody(running, most) : runNative(running, most);
}

int64_t Loops::runBody(Running &running, int64_t most) {
  Workspace *space = workspaceOf(running);
  if (!space)
    return -1;
  if (running.spares.empty())
    running.spares = space->spares;
  const Plan &body = *running.loop.body;
  TapeMemory::Mark mark = memory->mark();
  int64_t rounds = 0;
  for (; running.again && rounds < most; ++rounds) {
    for (auto [buffer, isArgument, number] : space->moving)
      space->addresses[buffer] = (isArgument ? running.addresses : running.spares)[number];
    if (!runSteps(body, *space))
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

int64_t Loops::runNative(Running &running, int64_t most) {
  static constexpr std::array<Slot, Nest::largestRecord / sizeof(Slot)> zeros{};
  Nest nest{.blank = reinterpret_cast<const char *>(zeros.data()),
            .interruptRequested = &interruptRequested,
            .owner = this};
  nest.top = &memory->top;
  nest.limit = &memory->limit;
  nest.checkInterrupt = [](Nest *self) { self->failed = self->failed || !checkInterrupt(); };
  nest.allocate = [](Nest *self, int64_t bytes) {
    auto allocate = [&] {
      return (self->answer = static_cast<Loops *>(self->owner)->memory->allocate(bytes, 8)) !=
             nullptr;
    };
    self->failed = self->failed || !catchingExceptions(allocate);
    // The round still writes its record, which nothing will read.
    if (self->failed)
      self->answer = reinterpret_cast<char *>(static_cast<Loops *>(self->owner)->waste.data());
  };
  nest.restore = [](Nest *self, char *tape) {
    auto restore = [&] {
      return (self->answer = static_cast<Loops *>(self->owner)->restore(tape)) != nullptr;
    };
    self->failed = self->failed || !catchingExceptions(restore);
  };

  // Between batches, the tapes that inner loops have used are given back.
  constexpr int64_t mostWaste = 1 << 20;
  TapeMemory::Mark mark = memory->mark();
  int64_t before = memory->used();
  int64_t rounds = 0;
  for (int64_t batch = running.loop.records ? most : 16; running.again && rounds < most;) {
    nest.rounds = batch = std::min(batch, most - rounds);
    running.loop.code->tile(running.addresses.data(), running.loop.parameters.data(),
                            reinterpret_cast<const Tile *>(&nest));
    if (nest.failed)
      return -1;
    rounds += batch - nest.rounds;
    running.again = nest.again;
    if (running.loop.records)
      continue;
    int64_t waste = memory->used() - before;
    batch = std::clamp<int64_t>(waste == 0 ? 8 * batch : batch * mostWaste / waste, 1, 1 << 16);
    memory->reset(mark);
  }
  return rounds;
}

const RecordLayout &Loops::layoutOf(const TapeStep &step) {
  if (lastLayout.first != &step)
    lastLayout = {&step, &layouts.try_emplace(&step, step.bytes).first->second};
  return *lastLayout.second;
}

bool Loops::fill(char *record, const RecordLayout &layout, const Step &push, char *const *addresses,
                 int64_t lane) {
  const std::vector<int64_t> &bytes = std::get<TapeStep>(push.work).bytes;
  for (size_t i = 0; i < bytes.size(); ++i)
    if (char *entry = addresses[push.buffers[i + 1]] + lane * bytes[i];
        entry != record + layout.offsets[i] &&
        !machine.toHost(record + layout.offsets[i], entry, bytes[i]))
      return false;
  return true;
}

bool Loops::push(const Step &whole, char *const *addresses) {
  const auto &step = std::get<TapeStep>(whole.work);
  std::span<const int32_t> buffers = whole.buffers;
  const RecordLayout &layout = layoutOf(step);
  handles.resize(step.tapes);
  auto *tapes = reinterpret_cast<char *>(handles.data());
  if (!machine.toHost(tapes, addresses[buffers.front()], step.tapes * 8))
    return false;
  for (int64_t lane = 0; lane < step.tapes; ++lane) {
    char *record = memory->allocate(layout.bytes, layout.alignment);
    if (!record)
      return false;
    *reinterpret_cast<char **>(record) = std::exchange(handles[lane], record);
    if (!fill(record, layout, whole, addresses, lane))
      return false;
  }
  return machine.fromHost(addresses[buffers.back()], tapes, step.tapes * 8);
}

bool Loops::pop(const Plan &plan, const Step &whole, char **addresses, char *arena) {
  const auto &step = std::get<TapeStep>(whole.work);
  const RecordLayout &layout = layoutOf(step);
  for (int64_t lane = 0; lane < step.tapes; ++lane) {
    char *record = nullptr;
    if (!machine.read(record, addresses[whole.buffers[0]] + lane * 8))
      return false;
    if (std::bit_cast<int64_t>(record) & droppedTape) {
      record = restore(record);
      if (!record)
        return false;
    }
    if (!record && std::ssize(blank) < layout.bytes)
      blank.resize(layout.bytes);
    char *source = record ? record : blank.data();
    if (!machine.write(addresses[whole.buffers[1]] + lane * 8, *reinterpret_cast<char **>(source)))
      return false;
    for (size_t i = 0; i < step.bytes.size(); ++i) {
      int32_t buffer = whole.buffers[i + 2];
      // A step that reads a large entry may as well read it where it is. No step writes there,
      // since what overwrites a buffer of the arena is another buffer, with an address of its own.
      const Buffer &place = plan.buffers[buffer];
      bool canPoint = machine.isHost && step.tapes == 1 && place.kind == Buffer::Arena;
      if (canPoint)
        addresses[buffer] = record ? record + layout.offsets[i] : arena + place.where;
      if (!(canPoint && record) && !machine.fromHost(addresses[buffer] + lane * step.bytes[i],
                                                     source + layout.offsets[i], step.bytes[i]))
        return false;
    }
  }
  return true;
}

} // namespace oblea::rt
