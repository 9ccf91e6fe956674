#include "runtime/object/Cycles.h"

#include "runtime/object/AddressSet.h"
#include "runtime/object/CycleSearch.h"
#include "runtime/system/Counters.h"
#include "runtime/system/Locks.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {
namespace {

/// Each under the `cycleMutex` of its index. They are made at their first use and never destroyed,
/// since an embedder may release objects while the process exits.
constinit std::array<AddressSet *, cycleMutexCount> watched = {};
/// May stay true until the next collection.
constinit std::atomic<bool> isWatching = false;

/// Under `cycleMutex(0)`.
constinit DeadList borrowings;
constinit std::atomic<bool> hasBorrowings = false;

size_t shardOf(const Object &object) { return AddressSet::stretchOf(&object) % cycleMutexCount; }

void watch(Object &object) {
  AddressSet *&set = watched[shardOf(object)];
  try {
    (set ? set : set = new AddressSet)->insert(&object);
  } catch (const std::bad_alloc &) {
    // A store cannot fail. The next allocation reports that memory has run out.
    return;
  }
  if (!isWatching.load(std::memory_order_relaxed))
    isWatching = true;
}

void forget(Object &object) {
  if (AddressSet *set = watched[shardOf(object)])
    set->erase(&object);
}

template <typename Visit> void forEachWatched(Visit visit) {
  for (AddressSet *set : watched)
    if (set)
      set->forEach(visit);
}

struct AllShards {
  void lock() {
    for (size_t i = 0; i < cycleMutexCount; ++i)
      cycleMutex(i).lock();
  }
  void unlock() {
    for (size_t i = 0; i < cycleMutexCount; ++i)
      cycleMutex(i).unlock();
  }
};

/// Says when a collection is due. One takes time in proportion to the live cyclic objects, so
/// memory may first grow in proportion to those, which keeps the total time linear.
class Pace {
public:
  bool isDue(int64_t comingBytes) const {
    return bytesInUse() + comingBytes > mostInUse.load(std::memory_order_relaxed) ||
           counters.allocatedBytes.get() > mostAllocated.load(std::memory_order_relaxed);
  }

  void restart(int64_t liveWork, int64_t comingBytes) {
    allowance = leastAllowance + liveWork * bytesPerWork;
    mostInUse = bytesInUse() + comingBytes + allowance;
    mostAllocated = counters.allocatedBytes.get() + comingBytes + turnover * allowance;
  }

  /// After garbage has gone that was still in use at the restart.
  void tighten() { mostInUse = std::min<int64_t>(mostInUse, bytesInUse() + allowance); }

private:
  static constexpr int64_t leastAllowance = 32 << 10;
  static constexpr int64_t bytesPerWork = 24;
  static constexpr int64_t bytesPerObject = 64;
  /// The estimate misses arrays and small tensors. So it is not trusted once this many allowances
  /// have been allocated, whether or not they were freed again.
  static constexpr int64_t turnover = 32;

  static int64_t bytesInUse() {
    return counters.liveObjects.get() * bytesPerObject + counters.largeBytesInUse.get();
  }

  std::atomic<int64_t> allowance = 0;
  std::atomic<int64_t> mostInUse = 0;
  std::atomic<int64_t> mostAllocated = 0;
};

constinit Pace pace;

/// Does nothing unless `isWanted`, which it asks once it is the only one to collect.
template <typename Condition> void collect(int64_t comingBytes, Condition isWanted) {
  AllShards shards;
  std::unique_lock lock(shards);
  if (!isWanted())
    return;
  DeadList tensors;
  int64_t liveWork = 0;
  // A cycle may hold another through an acyclic object. The types bound the length of that chain.
  for (bool again = true; again;) {
    CycleSearch search;
    forEachWatched([&](Object *root) { search.examine(root); });
    search.sweep(forget, tensors);
    liveWork = search.liveWork;
    again = search.mayHaveMadeGarbage;
  }
  bool anyLeft = false;
  for (AddressSet *set : watched)
    anyLeft = (set && set->shrink()) || anyLeft;
  isWatching = anyLeft;

  DeadList ours;
  while (Object *tensor = tensors.pop()) {
    bool isBorrowed = static_cast<Tensor *>(tensor)->storage->giveBack;
    (isBorrowed ? borrowings : ours).push(tensor);
    hasBorrowings = hasBorrowings || isBorrowed;
  }
  // For the threads that have queued up to collect, and again once the tensors are gone.
  pace.restart(liveWork, comingBytes);
  lock.unlock();
  while (Object *tensor = ours.pop())
    destroy(tensor);
  pace.restart(liveWork, comingBytes);
}

} // namespace

Object *exchangeInCyclic(Object &holder, Object *&place, Object *owned) {
  std::scoped_lock lock(cycleMutex(shardOf(holder)));
  if (owned && owned->type->isCyclic)
    watch(holder);
  return std::exchange(place, owned);
}

void replaceReference(Object *holder, Object **place, Object *owned) {
  bool isCyclic = holder->type->isCyclic;
  release(exchangeReference(*holder, *place, owned));
  if (isCyclic)
    collectCyclesIfDue();
}

void unwatch(Object &object) {
  std::scoped_lock lock(cycleMutex(shardOf(object)));
  forget(object);
}

void awaitCollection() { std::scoped_lock lock(cycleMutex(0)); }

void collectCycles() {
  collect(0, [] { return isWatching.load(); });
}

void collectCyclesIfDue(int64_t comingBytes) {
  auto isDue = [=] {
    return isWatching.load(std::memory_order_relaxed) && pace.isDue(comingBytes);
  };
  if (isDue())
    collect(comingBytes, isDue);
}

void collectCyclesOf(const std::function<bool(const TypeInfo &)> &isGoing) {
  collectCycles();
  AllShards shards;
  std::scoped_lock lock(shards);
  forEachWatched([&](Object *object) {
    if (isGoing(*object->type))
      forget(*object);
  });
}

void releaseCollectedBorrowings() {
  if (!hasBorrowings.load(std::memory_order_relaxed))
    return;
  std::unique_lock lock(cycleMutex(0));
  DeadList taken = std::exchange(borrowings, {});
  hasBorrowings = false;
  lock.unlock();
  while (Object *tensor = taken.pop())
    destroy(tensor);
  pace.tighten();
}

} // namespace oblea::rt
