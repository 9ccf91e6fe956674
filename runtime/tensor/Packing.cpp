#include "runtime/tensor/Packing.h"

#include "runtime/system/Locks.h"

#include <cstring>
#include <numeric>
#include <sys/mman.h>
#include <vector>

namespace oblea::rt {
namespace {

/// Zero if there is only one element.
int64_t commonStride(const Layout &strides) {
  int64_t common = 0;
  for (int64_t axis = 0; axis < strides.rank; ++axis)
    if (strides.extents[axis] > 1)
      common = std::gcd(common, strides.steps[axis]);
  return common;
}

void copyElement(char *target, const char *source, int64_t size) {
  // With a constant size, each is a single move. A single byte needs no packing.
  if (size == 2)
    std::memcpy(target, source, 2);
  else if (size == 4)
    std::memcpy(target, source, 4);
  else
    std::memcpy(target, source, 8);
}

/// Only the pages that are touched take memory.
char *reserve(int64_t slots, int64_t itemSize) {
  void *memory = mmap(nullptr, slots * itemSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED)
    throw std::bad_alloc();
  return static_cast<char *>(memory);
}

constinit std::vector<std::weak_ptr<const Packing>> *inUse = nullptr;

} // namespace

std::shared_ptr<const Packing> Packing::of(char *first, const Layout &strides, int64_t itemSize) {
  if (strides.size() == 0)
    return nullptr;
  int64_t unit = commonStride(strides);
  auto [low, end] = strides.span();
  char *lowest = first + low;
  char *highest = first + end - 1;

  std::scoped_lock lock(briefMutex(static_cast<const void *>(&inUse)));
  // Never destroyed, since other threads may go on while the process ends.
  if (!inUse)
    inUse = new std::vector<std::weak_ptr<const Packing>>;
  std::erase_if(*inUse, [](const auto &packing) { return packing.expired(); });
  for (const std::weak_ptr<const Packing> &known : *inUse)
    if (std::shared_ptr<const Packing> packing = known.lock();
        packing && packing->itemSize == itemSize && unit % packing->unitBytes == 0 &&
        packing->hasSlot(lowest) && packing->hasSlot(highest))
      return packing;
  if (unit % itemSize == 0)
    return nullptr;
  auto packing = std::make_shared<Packing>(lowest, unit, (highest - lowest) / unit + 1, itemSize);
  inUse->push_back(packing);
  return packing;
}

Packing::Packing(char *home, int64_t unit, int64_t slots, int64_t itemSize)
    : home(home), unitBytes(unit), slots(slots), itemSize(itemSize),
      workspace(reserve(slots, itemSize)) {}

Packing::~Packing() { munmap(workspace, slots * itemSize); }

bool Packing::hasSlot(const char *element) const {
  int64_t distance = element - home;
  return distance >= 0 && distance % unitBytes == 0 && distance / unitBytes < slots;
}

template <typename Copy> void Packing::forEach(char *first, const Layout &layout, Copy copy) const {
  char *firstAtHome = homeOf(first);
  int64_t columns = layout.rank ? layout.extents[layout.rank - 1] : 1;
  int64_t step = layout.rank ? layout.steps[layout.rank - 1] : 0;
  for (int64_t position = 0, size = layout.size(); position < size; position += columns) {
    int64_t offset = layout.offsetOf(position);
    for (int64_t column = 0; column < columns; ++column, offset += step)
      copy(first + offset * itemSize, firstAtHome + offset * unitBytes);
  }
}

void Packing::gather(char *first, const Layout &layout) const {
  forEach(first, layout,
          [size = itemSize](char *slot, char *element) { copyElement(slot, element, size); });
}

void Packing::scatter(char *first, const Layout &layout) const {
  forEach(first, layout,
          [size = itemSize](char *slot, char *element) { copyElement(element, slot, size); });
}

} // namespace oblea::rt
