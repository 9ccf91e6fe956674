#include "runtime/cuda/Memory.h"

#include "runtime/cuda/Queue.h"
#include "runtime/object/Cycles.h"
#include "runtime/system/BufferPool.h"
#include "runtime/system/Error.h"

#include <bit>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace oblea::rt::cuda {
namespace {

struct Pool {
  /// By capacity. Taking the highest address, whatever the order of release, gives each round of a
  /// loop the same ones, so that its graphs need no update.
  std::unordered_map<int64_t, std::priority_queue<Address>> idle;
  int64_t idleBytes = 0;
  int64_t usedBytes = 0;
  int64_t mostUsedBytes = 0;
  std::unordered_set<Arena *> arenas;
  Arena *current = nullptr;
};

Pool &pool() {
  static auto *instance = new Pool;
  return *instance;
}

/// Near sizes of large blocks share a capacity, which wastes at most an eighth, or 32 MiB.
int64_t capacityFor(int64_t bytes) {
  auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  return bytes < 64 << 10 ? bytes : roundUp(bytes, std::min<int64_t>(power / 8, 32 << 20));
}

} // namespace

bool DeviceBlock::allocate(int64_t bytes) {
  if (bytes == 0)
    return true;
  Pool &shared = pool();
  int64_t wanted = capacityFor(bytes);
  if (auto found = shared.idle.find(wanted); found != shared.idle.end() && !found->second.empty()) {
    start = found->second.top();
    found->second.pop();
    shared.idleBytes -= wanted;
  } else {
    // The pool grows only here, so this bounds it.
    if (shared.idleBytes > std::max(pooledBytesLimit, shared.mostUsedBytes) &&
        !reclaim(Reclaim::IdleBlocks))
      return false;
    Address fresh = 0;
    if (!callWithMemory(driver.memAlloc, &fresh, wanted)) {
      pendingError().message.insert(0, "cannot allocate " + std::to_string(bytes) +
                                           " bytes beside the " + std::to_string(shared.usedBytes) +
                                           " in use: ");
      return false;
    }
    start = fresh;
  }
  capacity = wanted;
  shared.usedBytes += capacity;
  shared.mostUsedBytes = std::max(shared.mostUsedBytes, shared.usedBytes);
  return true;
}

void DeviceBlock::release() {
  if (!start)
    return;
  Lock lock(deviceMutex());
  Pool &shared = pool();
  shared.idle[capacity].push(std::exchange(start, 0));
  shared.idleBytes += capacity;
  shared.usedBytes -= capacity;
}

Arena::Arena() { pool().arenas.insert(this); }

Arena::~Arena() {
  Lock lock(deviceMutex());
  pool().arenas.erase(this);
  if (pool().current == this)
    pool().current = nullptr;
}

void Arena::use() { pool().current = this; }

bool reclaim(Reclaim what) {
  Pool &shared = pool();
  if (what == Reclaim::Arenas) {
    collectCycles();
    for (Arena *arena : shared.arenas)
      if (arena != shared.current)
        arena->release();
  }
  if (!queue().drain())
    return false;
  for (auto &[capacity, blocks] : shared.idle) {
    for (; !blocks.empty(); blocks.pop()) {
      if (!driver.memFree(blocks.top()))
        return false;
      shared.idleBytes -= capacity;
    }
  }
  shared.idle.clear();
  return true;
}

} // namespace oblea::rt::cuda
