#include "test/gpu/simulator/device/Memory.h"

#include <cstring>

namespace oblea::sim {
namespace {

/// No processor maps addresses with this bit set and the top one clear.
constexpr uint64_t firstSlot = uint64_t{1} << 62;
constexpr uint64_t slotBytes = uint64_t{1} << 36;
/// Leaves a gap below the allocation, and aligns it to no more than the driver promises.
constexpr uint64_t startInSlot = slotBytes / 4 + 256;

uint64_t slotOf(uint64_t address) { return (address - firstSlot) / slotBytes; }

} // namespace

Storage::Storage(uint64_t size)
    : count(size), bytes(static_cast<char *>(std::calloc(size + 1, 1))),
      written(static_cast<uint64_t *>(std::calloc(size / 64 + 1, sizeof(uint64_t)))) {
  require(bytes && written, "the host has no memory left to simulate with", Result::OutOfMemory);
}

void Storage::markWritten(uint64_t offset, uint64_t length) {
  for (uint64_t end = offset + length; offset < end;) {
    bool isWholeWord = offset % 64 == 0 && end - offset >= 64;
    written[offset / 64] |= isWholeWord ? ~uint64_t{0} : accessBits(offset, 1);
    offset += isWholeWord ? 64 : 1;
  }
}

void Storage::forgetWrites() { std::memset(written.get(), 0, (count / 64 + 1) * sizeof(uint64_t)); }

template <typename Visit>
void Storage::forEachUnwritten(uint64_t offset, uint64_t length, Visit visit) const {
  for (uint64_t at = offset; at < offset + length; ++at) {
    if (!~written[at / 64])
      at |= 63;
    else if (!isAccessWritten(at, 1))
      visit(at - offset);
  }
}

void Storage::copyOut(char *to, uint64_t offset, uint64_t length) const {
  std::memcpy(to, data() + offset, length);
  forEachUnwritten(offset, length, [&](uint64_t i) { to[i] = '\xff'; });
}

void Storage::poisonUnwritten() {
  forEachUnwritten(0, count, [&](uint64_t i) { data()[i] = '\xff'; });
  markWritten(0, count);
}

void Storage::copyFrom(uint64_t offset, const Storage &from, uint64_t fromOffset, uint64_t length) {
  std::memcpy(data() + offset, from.data() + fromOffset, length);
  markWritten(offset, length);
  from.forEachUnwritten(fromOffset, length, [&](uint64_t i) {
    written[(offset + i) / 64] &= ~accessBits(offset + i, 1);
  });
}

uint64_t Memory::allocate(uint64_t size, Allocation::Kind kind) {
  if (size > available() || size > slotBytes / 2)
    throw Failure{Result::OutOfMemory};
  uint64_t address = firstSlot + slotsTaken * slotBytes + startInSlot;
  require(isDeviceAddress(address), "all addresses are used up", Result::OutOfMemory);
  slots.emplace(slotsTaken, Allocation{kind, address, Storage(size)});
  ++slotsTaken;
  used += size;
  return address;
}

void Memory::free(uint64_t address) {
  used -= find(address, 0).storage.size();
  slots.erase(slotOf(address));
}

Allocation *Memory::lookUp(uint64_t address, uint64_t length) {
  auto found = slots.find(slotOf(address));
  return found != slots.end() && found->second.contains(address, length) ? &found->second : nullptr;
}

Allocation &Memory::find(uint64_t address, uint64_t length) {
  if (Allocation *allocation = lookUp(address, length))
    return *allocation;
  throw Failure{Result::InvalidValue, std::to_string(length) + " bytes at " + hex(address) + ": " +
                                          describeMiss(address)};
}

std::string Memory::describeMiss(uint64_t address) const {
  auto found = slots.find(slotOf(address));
  if (found == slots.end())
    return slotOf(address) < slotsTaken ? "use after free" : "not a device address";
  const Allocation &nearest = found->second;
  return "out of bounds, at offset " +
         std::to_string(static_cast<int64_t>(address - nearest.address)) + " of an allocation of " +
         std::to_string(nearest.storage.size()) + " bytes";
}

bool Memory::isDeviceAddress(uint64_t address) { return address >> 62 == 1; }

} // namespace oblea::sim
