#include "runtime/plan/Tape.h"

#include "runtime/system/Counters.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace oblea::rt {

constexpr int64_t cacheLine = 64;

RecordLayout::RecordLayout(std::span<const int64_t> entryBytes)
    : sizes(entryBytes.begin(), entryBytes.end()) {
  for (int64_t size : entryBytes) {
    if (isApart(size)) {
      apart.push_back(offsets.size());
      size = sizeof(char *);
    }
    int64_t unit = size >= 4 * cacheLine ? cacheLine : 8;
    alignment = std::max(alignment, unit);
    bytes = offsets.emplace_back(roundUp(bytes, unit)) + roundUp(size, 8);
  }
}

TapeMemory::~TapeMemory() {
  kept.clear();
  for (const Sized &each : blocks)
    releaseBlock(each.block);
}

char *TapeMemory::allocate(int64_t bytes, int64_t alignment) {
  int64_t padding = -std::bit_cast<int64_t>(top) & (alignment - 1);
  if (limit - top >= padding + bytes)
    return std::exchange(top, top + padding + bytes) + padding;

  if (next == blocks.size() || blocks[next].bytes < bytes) {
    // Blocks double, so that a short loop takes little and a long one seldom asks.
    int64_t size = std::max(int64_t{64 << 10} << std::min<size_t>(next, 8), bytes);
    blocks.reserve(blocks.size() + 1);
    Block fresh = acquireBlock(size);
    if (!fresh.data)
      return nullptr;
    counters.allocatedBytes.add(size);
    blocks.insert(blocks.begin() + static_cast<ptrdiff_t>(next), {fresh, size});
  }
  before = used();
  const auto &[block, size, twin] = blocks[next++];
  top = block.data + bytes;
  limit = block.data + size;
  return block.data;
}

char *TapeMemory::allocateApart(int64_t bytes) {
  // A load waits for a recent store to the same place in another page, so each entry starts half a
  // page from where the last did.
  constexpr int64_t page = 4096;
  return allocate(roundUp(bytes + page / 2, page) - page / 2, cacheLine);
}

char *TapeMemory::newRecord(const RecordLayout &layout, std::span<char *const> given) {
  char *record = allocate(layout.bytes, layout.alignment);
  if (!record)
    return nullptr;
  for (size_t number : layout.apart) {
    char *entry = number < given.size() && given[number] ? given[number]
                                                         : allocateApart(layout.sizes[number]);
    if (!entry)
      return nullptr;
    *reinterpret_cast<char **>(record + layout.offsets[number]) = entry;
  }
  return record;
}

char *TapeMemory::twinOf(const char *place,
                         const std::function<std::shared_ptr<char>(int64_t)> &allocate) {
  size_t number = next - 1;
  while (place < blocks[number].block.data ||
         place >= blocks[number].block.data + blocks[number].bytes)
    --number;
  auto &[block, size, twin] = blocks[number];
  if (!twin)
    twin = allocate(size);
  return twin ? twin.get() + (place - block.data) : nullptr;
}

void TapeMemory::reset(const Mark &mark) {
  kept.resize(mark.kept);
  next = mark.block;
  before = mark.before;
  top = mark.top;
  limit = next == 0 ? nullptr : blocks[next - 1].block.data + blocks[next - 1].bytes;
}

} // namespace oblea::rt
