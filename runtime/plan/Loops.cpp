#include "runtime/plan/Loops.h"

#include "runtime/system/Stack.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace oblea::rt {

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
  const auto &loop = std::get<LoopStep>(step.work);
  if (--depth == 0)
    workspaces.clear();
  else if (loop.body && loop.body->arenaBytes >= largeArena)
    workspaces.erase(&loop);
  return succeeded;
}

bool Loops::runLoop(const Plan &plan, const Step &step, char *const *addresses) {
  std::span<const int32_t> buffers = step.buffers;
  std::span<const int32_t> inputs = buffers.subspan(1, step.inputCount - 1);
  Running running{std::get<LoopStep>(step.work), plan, buffers.size() - step.inputCount};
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

int64_t Loops::runRounds(Running &running, int64_t most) {
  return running.loop.body ? runBody(running, most) : runNative(running, most);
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

bool Loops::fillEntry(char *entry, const char *source, int64_t bytes) {
  if (machine.isHost || bytes == 0)
    return machine.copy(entry, source, bytes);
  char *twin = memory->twinOf(entry, [&](int64_t size) { return machine.allocate(size); });
  *reinterpret_cast<char **>(entry) = twin;
  return twin && machine.copy(twin, source, bytes);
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
    char *record = memory->newRecord(layout);
    if (!record)
      return false;
    *reinterpret_cast<char **>(record) = std::exchange(handles[lane], record);
    for (size_t i = 0; i < step.bytes.size(); ++i)
      if (!fillEntry(layout.entryOf(record, i), addresses[buffers[i + 1]] + lane * step.bytes[i],
                     step.bytes[i]))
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
    if (!machine.write(addresses[whole.buffers[1]] + lane * 8,
                       record ? *reinterpret_cast<char **>(record) : nullptr))
      return false;
    for (size_t i = 0; i < step.bytes.size(); ++i) {
      int32_t buffer = whole.buffers[i + 2];
      // A step that reads a large entry may as well read it where it is. No step writes there,
      // since what overwrites a buffer of the arena is another buffer, with an address of its own.
      const Buffer &place = plan.buffers[buffer];
      bool canPoint = machine.isHost && step.tapes == 1 && place.kind == Buffer::Arena;
      if (!record && std::ssize(blank) < step.bytes[i])
        blank.resize(step.bytes[i]);
      char *entry = record ? layout.entryOf(record, i) : blank.data();
      if (canPoint)
        addresses[buffer] = record ? entry : arena + place.where;
      char *target = addresses[buffer] + lane * step.bytes[i];
      bool isOnDevice = !machine.isHost && record && step.bytes[i] != 0;
      if (isOnDevice ? !machine.copy(target, *reinterpret_cast<char **>(entry), step.bytes[i])
                     : !(canPoint && record) && !machine.fromHost(target, entry, step.bytes[i]))
        return false;
    }
  }
  return true;
}

} // namespace oblea::rt
