// Loads and stores, and every check on them.
#include "test/gpu/simulator/device/Block.h"

#include <algorithm>
#include <cstring>

namespace oblea::sim {
namespace {

using Places = std::array<char *, warpSize>;

template <typename Element>
void transfer(const Step &step, Lanes *registers, const Places &places, LaneMask lanes) {
  Type type = step.detail.type;
  for (unsigned i = 0; i < step.count; ++i) {
    Lanes &values = registers[step.outputs[i]];
    if (step.kind == Step::Store) {
      forEachLane(lanes, [&](unsigned lane) {
        auto element = static_cast<Element>(values[lane]);
        std::memcpy(places[lane] + i * sizeof element, &element, sizeof element);
      });
    } else {
      forEachLane(lanes, [&](unsigned lane) {
        Element element;
        std::memcpy(&element, places[lane] + i * sizeof element, sizeof element);
        values[lane] = type.extend(element);
      });
    }
  }
}

[[gnu::noinline]] std::string describeRace(unsigned other, const char *deed) {
  return "a race with thread " + std::to_string(other) + " of the block or another, which " + deed +
         " it since the last barrier";
}

} // namespace

void Block::trap(Result result, Access access, const std::string &reason) const {
  static constexpr const char *spaces[] = {"generic", "global", "constant", "shared", "local"};
  trap(result, access.warp, access.step, access.lane,
       std::string(access.step.kind == Step::Store ? "store" : "load") + " of " +
           std::to_string(access.bytes) + " bytes at " +
           spaces[static_cast<int>(access.step.space)] + " address " + hex(access.address) + ": " +
           reason);
}

[[gnu::always_inline]] inline char *Block::reach(const Access &access, Storage &storage,
                                                 uint64_t offset) const {
  if (access.step.kind == Step::Store)
    storage.markAccessWritten(offset, access.bytes);
  else if (!storage.isAccessWritten(offset, access.bytes))
    trap(Result::IllegalAddress, access, "unwritten memory");
  return storage.data() + offset;
}

[[gnu::always_inline]] inline char *Block::reachGlobal(const Access &access) {
  if (!recent || !recent->contains(access.address, access.bytes)) {
    recent = memory.lookUp(access.address, access.bytes);
    if (!recent)
      trap(Result::IllegalAddress, access, memory.describeMiss(access.address));
  }
  const Step &step = access.step;
  if (recent->kind == Allocation::Constant ? step.space == Space::Global || step.kind == Step::Store
                                           : step.space == Space::Constant)
    trap(Result::IllegalAddress, access, "the address is in another state space");
  return reach(access, recent->storage, access.address - recent->address);
}

[[gnu::always_inline]] inline uint64_t Block::offsetAmong(const std::vector<Extent> &variables,
                                                          const Access &access,
                                                          uint64_t address) const {
  uint64_t index = (address >> variableShift) - 1, offset = address & lowBits(variableShift);
  if (index >= variables.size() || offset + access.bytes > variables[index].size)
    trap(Result::IllegalAddress, access, "out of bounds");
  return variables[index].offset + offset;
}

/// Whether something that `other` did at `time` surely happens before the access.
[[gnu::always_inline]] inline bool Block::isOrdered(const Access &access, uint64_t time,
                                                    unsigned other) const {
  const Warp &warp = access.warp;
  return time < barrierPassed || other == warp.firstThread + access.lane ||
         (time < warp.synchronized && (other & ~AndItsWarp) - warp.firstThread < warpSize);
}

[[gnu::always_inline]] inline char *Block::reachShared(const Access &access, uint64_t address) {
  uint64_t offset = offsetAmong(sharedVariables, access, address);
  auto thread = static_cast<uint16_t>(access.warp.firstThread + access.lane);
  History *history = &histories[offset >> granuleShift];
  for (History *end = history + (access.bytes >> granuleShift); history != end; ++history) {
    if (!isOrdered(access, history->written, history->writer))
      trap(Result::LaunchFailed, access, describeRace(history->writer, "wrote"));
    bool followsReads = isOrdered(access, history->read, history->reader);
    if (access.step.kind == Step::Store) {
      if (!followsReads)
        trap(Result::LaunchFailed, access, describeRace(history->reader % AndItsWarp, "read"));
      *history = {.written = now, .writer = thread};
      continue;
    }
    if (history->written < blockStarted)
      trap(Result::IllegalAddress, access, "unwritten memory");
    history->read = now;
    if (followsReads)
      history->reader = thread;
    else
      history->reader |=
          history->reader % AndItsWarp / warpSize == thread / warpSize ? AndItsWarp : AndOtherWarps;
  }
  return shared.data() + offset;
}

char *Block::reachLocal(const Access &access, uint64_t address) {
  return reach(access, local,
               (access.warp.firstThread + access.lane) * localStride +
                   offsetAmong(kernel.local.extents, access, address));
}

void Block::access(Warp &warp, const Step &step, LaneMask lanes) {
  Lanes *registers = warp.registers.get();
  const Lanes &bases = registers[step.inputs[0]];
  unsigned bytes = step.count * step.detail.type.bits / 8;
  uint64_t addressBits = lowBits(step.detail.source.bits);
  Places places;
  auto locate = [&](auto reachOne) {
    for (LaneMask rest = lanes; rest; rest &= rest - 1) {
      unsigned lane = std::countr_zero(rest);
      Access access{warp, step, lane, bytes, (bases[lane] + step.offset) & addressBits};
      if (access.address & (bytes - 1))
        trap(Result::MisalignedAddress, access, "misaligned");
      [[clang::always_inline]] places[lane] = reachOne(access);
    }
  };
  if (step.space == Space::Shared) {
    locate([&](const Access &access) { return reachShared(access, access.address); });
  } else if (step.space == Space::Local) {
    locate([&](const Access &access) { return reachLocal(access, access.address); });
  } else if (step.space != Space::Generic) {
    locate([&](const Access &access) { return reachGlobal(access); });
  } else {
    locate([&](const Access &access) {
      uint64_t offset = access.address & lowBits(32), window = access.address - offset;
      return window == sharedWindow  ? reachShared(access, offset)
             : window == localWindow ? reachLocal(access, offset)
                                     : reachGlobal(access);
    });
  }

  switch (step.detail.type.bits) {
  case 8:
    return transfer<uint8_t>(step, registers, places, lanes);
  case 16:
    return transfer<uint16_t>(step, registers, places, lanes);
  case 32:
    return transfer<uint32_t>(step, registers, places, lanes);
  default:
    return transfer<uint64_t>(step, registers, places, lanes);
  }
}

char *Block::reachTarget(const Warp &warp, const Copy &copy) {
  Step store{.kind = Step::Store, .space = Space::Shared, .line = copy.step->line};
  Access access{warp, store, copy.lane, sizeof copy.bytes, copy.target};
  if (copy.target % sizeof copy.bytes)
    trap(Result::MisalignedAddress, access, "misaligned");
  return reachShared(access, copy.target);
}

/// A copy counts as a write both when it starts and when it is awaited, and leaves NaNs in between.
void Block::copyAsynchronously(Warp &warp, const Step &step, LaneMask lanes) {
  if (step.kind == Step::CommitCopies)
    return forEachLane(lanes, [&](unsigned lane) { ++warp.groups[lane]; });
  if (step.kind == Step::AwaitCopies) {
    auto isDue = [&](const Copy &copy) {
      return lanes >> copy.lane & 1 && copy.group + step.offset < warp.groups[copy.lane];
    };
    for (const Copy &copy : warp.copies)
      if (isDue(copy))
        std::ranges::copy(copy.bytes, reachTarget(warp, copy));
    std::erase_if(warp.copies, isDue);
    return;
  }
  const Lanes *registers = warp.registers.get();
  Step load{.kind = Step::Load, .space = Space::Global, .line = step.line};
  forEachLane(lanes, [&](unsigned lane) {
    uint64_t target =
        (registers[step.inputs[0]][lane] + step.offset) & lowBits(step.detail.source.bits);
    Copy copy{&step, lane, warp.groups[lane], target, {}};
    Access source{warp, load, lane, static_cast<unsigned>(registers[step.inputs[2]][lane]),
                  registers[step.inputs[1]][lane]};
    if (source.bytes != 0 && source.bytes != sizeof copy.bytes)
      trap(Result::IllegalInstruction, source, "only whole and empty copies are simulated");
    if (source.address % sizeof copy.bytes)
      trap(Result::MisalignedAddress, source, "misaligned");
    if (source.bytes != 0)
      std::memcpy(copy.bytes.data(), reachGlobal(source), source.bytes);
    std::memset(reachTarget(warp, copy), 0xff, sizeof copy.bytes);
    warp.copies.push_back(copy);
  });
}

void Block::loadParameter(Warp &warp, const Step &step, LaneMask lanes) {
  unsigned size = step.detail.type.bits / 8;
  for (unsigned i = 0; i < step.count; ++i) {
    uint64_t value = 0;
    std::memcpy(&value, launch.parameters.data() + step.offset + i * size, size);
    value = step.detail.type.extend(value);
    Lanes &result = warp.registers[step.outputs[i]];
    forEachLane(lanes, [&](unsigned lane) { result[lane] = value; });
  }
}

} // namespace oblea::sim
