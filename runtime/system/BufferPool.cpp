#include "runtime/system/BufferPool.h"

#include "runtime/object/Cycles.h"
#include "runtime/system/Counters.h"
#include "runtime/system/FreeMemory.h"
#include "runtime/system/Guard.h"
#include "runtime/system/Locks.h"

#include <atomic>
#include <bit>
#include <cstdlib>
#include <sys/mman.h>
#include <vector>

namespace oblea::rt {
namespace {

constexpr int64_t hugePage = 2 << 20;
constexpr size_t mostPooledBlocks = 256;

struct Pool {
  /// Oldest first.
  std::vector<Block> idle;
  int64_t bytes = 0;
};

Pool &pool() {
  // Never destroyed: tensors may be released while the process exits.
  static auto *instance = new Pool;
  return *instance;
}

/// Eight sizes per doubling, so that near sizes share blocks and waste at most an eighth. Huge
/// pages are quicker to fill and to read, and are worth more waste.
int64_t sizeClass(int64_t bytes) {
  auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  return roundUp(bytes, bytes >= hugePage / 4 * 3 ? std::max(power / 8, hugePage) : power / 8);
}

int64_t mappedBytes(int64_t capacity) {
  return capacity >= hugePage ? capacity + hugePage : capacity;
}

char *alignUp(void *address, int64_t alignment) {
  auto misalignment = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) & (alignment - 1));
  return static_cast<char *>(address) + misalignment;
}

Block map(int64_t capacity, Need need) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | (need == Need::Reserved ? MAP_NORESERVE : 0);
  void *base = need == Need::Reserved || fitsInMemory(capacity)
                   ? mmap(nullptr, mappedBytes(capacity), PROT_READ | PROT_WRITE, flags, -1, 0)
                   : MAP_FAILED;
  if (base == MAP_FAILED)
    return {};
  if (capacity < hugePage)
    return {static_cast<char *>(base), base, capacity};
  char *data = alignUp(base, hugePage);
  madvise(data, capacity, MADV_HUGEPAGE);
  return {data, base, capacity};
}

void trim(Pool &pool, int64_t bytes) {
  while (pool.bytes > bytes || pool.idle.size() > mostPooledBlocks) {
    Block oldest = pool.idle.front();
    pool.idle.erase(pool.idle.begin());
    pool.bytes -= oldest.capacity;
    munmap(oldest.base, mappedBytes(oldest.capacity));
  }
}

Block acquirePooled(int64_t capacity, Need need) {
  std::scoped_lock lock(bufferPoolMutex());
  Pool &shared = pool();
  // The newest block is the one most likely to be in the cache still.
  for (auto block = shared.idle.rbegin(); block != shared.idle.rend(); ++block) {
    if (block->capacity != capacity)
      continue;
    Block found = *block;
    shared.idle.erase(std::next(block).base());
    shared.bytes -= capacity;
    return found;
  }
  if (Block block = map(capacity, need); block.data)
    return block;
  trim(shared, 0);
  return map(capacity, need);
}

/// From this size on, glibc has no cache for each thread, and a loop's `malloc` and `free` take as
/// long as its kernel. So the last such allocation is kept, with its size in its first word.
constexpr int64_t smallestSpare = 960;
std::atomic<void *> spare = nullptr;

void *allocateSmall(int64_t bytes) {
  void *base = bytes >= smallestSpare ? spare.exchange(nullptr) : nullptr;
  if (base && *static_cast<int64_t *>(base) == bytes)
    return base;
  std::free(base);
  return std::malloc(bytes + blockAlignment);
}

void freeSmall(Block block) {
  if (block.capacity >= smallestSpare) {
    *static_cast<int64_t *>(block.base) = block.capacity;
    block.base = spare.exchange(block.base);
  }
  if (block.base)
    std::free(block.base);
}

Block tryToAcquire(int64_t bytes, Need need) {
  if (bytes >= smallestPooled)
    return acquirePages(bytes, need);
  void *base = allocateSmall(bytes);
  return base ? Block{alignUp(base, blockAlignment), base, bytes} : Block();
}

} // namespace

Block acquirePages(int64_t bytes, Need need) {
  int64_t capacity = sizeClass(bytes);
  collectCyclesIfDue(capacity);
  Block block = acquirePooled(capacity, need);
  counters.largeBytesInUse.add(block.capacity);
  return block;
}

Block acquireBlock(int64_t bytes, Need need) {
  if (guardMode != GuardMode::Off && need == Need::Memory) [[unlikely]]
    if (Block guarded = acquireGuarded(bytes); guarded.data)
      return guarded;
  Block block = tryToAcquire(bytes, need);
  if (!block.data) {
    collectCycles();
    freeIdleBlocks();
    block = tryToAcquire(bytes, need);
  }
  if (!block.data)
    failToAllocate(bytes);
  return block;
}

void releaseBlock(Block block) {
  if (block.capacity == guardedCapacity) [[unlikely]] {
    releaseGuarded(block);
  } else if (block.capacity < smallestPooled) {
    freeSmall(block);
  } else if (block.capacity > pooledBytesLimit) {
    counters.largeBytesInUse.add(-block.capacity);
    munmap(block.base, mappedBytes(block.capacity));
  } else {
    counters.largeBytesInUse.add(-block.capacity);
    std::scoped_lock lock(bufferPoolMutex());
    Pool &shared = pool();
    shared.idle.push_back(block);
    shared.bytes += block.capacity;
    trim(shared, pooledBytesLimit);
  }
}

void freeIdleBlocks() {
  std::scoped_lock lock(bufferPoolMutex());
  trim(pool(), 0);
}

int64_t pooledBytes() {
  std::scoped_lock lock(bufferPoolMutex());
  return pool().bytes;
}

} // namespace oblea::rt
