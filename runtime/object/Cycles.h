// Frees the cycles that reference counts cannot.
//
// Only a store into an object of a cyclic type can close a cycle. That object is *watched* from
// then on, so every cycle has a watched member, and a collection searches from those alone. A
// store, and the freeing of a cyclic object, lock one of the `cycleMutex`es; a collection locks
// them all. It waits for no call, and runs none of the embedder's code.
#pragma once

#include "runtime/object/Object.h"

namespace oblea::rt {

/// A field or an item that holds a reference.
inline Object *&referenceAt(Object &holder, int64_t index) {
  return holder.type->kind == TypeInfo::Array
             ? static_cast<Array &>(holder).items<Object *>()[index]
             : reinterpret_cast<Object **>(static_cast<Instance &>(holder).fields())[index];
}

/// `exchangeReference`, for a holder of a cyclic type.
Object *exchangeInCyclic(Object &holder, Object *&place, Object *owned);

/// Stores into a field or an item of `holder`, and returns the reference that was there. Only an
/// object that nothing else refers to yet may be filled in any other way.
[[nodiscard]] inline Object *exchangeReference(Object &holder, Object *&place, Object *owned) {
  return holder.type->isCyclic ? exchangeInCyclic(holder, place, owned)
                               : std::exchange(place, owned);
}

/// The same, but releases what was there, and then collects if that is due.
void replaceReference(Object *holder, Object **place, Object *owned);

/// Must come first when an object of a cyclic type is freed.
void unwatch(Object &object);

/// Frees all of the process's garbage. The thread must not hold the buffer pool's lock.
void collectCycles();

/// The same, if memory has grown by enough to pay for it, or is about to by `comingBytes`.
void collectCyclesIfDue(int64_t comingBytes = 0);

/// Before the types for which `isGoing` holds are freed. Collects, and then stops watching what is
/// left of theirs, such as the objects of a thread that a fork left behind.
void collectCyclesOf(const std::function<bool(const TypeInfo &)> &isGoing);

/// Releases the collected tensors in an embedder's memory, which may call the embedder. They wait
/// for this since the thread that collects may hold locks, or be in a call that never ends.
void releaseCollectedBorrowings();

} // namespace oblea::rt
