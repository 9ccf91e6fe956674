// One search for garbage, by trial deletion: the references that the examined objects hold to each
// other are taken off their counts. One whose count stays above zero is held from outside, and it
// lives, with all that it reaches. The others are garbage.
//
// Other threads run meanwhile. The caller keeps them from changing or freeing a cyclic object, so
// they can only count. An examined object's count is made negative, which has two effects:
//  - `release` never takes it for the last, so the search frees what loses its last holder.
//  - `retain` waits. The thread therefore keeps the reference through which it found the object,
//    and cannot move its hold from an object that is yet to be read to one that has been.
#pragma once

#include "runtime/object/Object.h"

namespace oblea::rt {

/// Objects without a holder, linked through their counts, so that adding one cannot fail.
class DeadList {
public:
  void push(Object *object) {
    object->references.store(asSlot(std::exchange(first, object)), std::memory_order_relaxed);
  }
  /// Null at the end.
  Object *pop() {
    return first ? std::exchange(first, asObject(first->references.load(std::memory_order_relaxed)))
                 : nullptr;
  }

private:
  Object *first = nullptr;
};

class CycleSearch {
public:
  /// Examines `root` and the cyclic objects that it reaches. If memory runs out, the search goes on
  /// with those that it has.
  void examine(Object *root);

  /// Frees the garbage and all that only it held, each cyclic object after `forget`. Tensors go to
  /// `tensors` instead, since freeing one takes other locks.
  void sweep(void (*forget)(Object &), DeadList &tensors);

  /// Whether freeing let go of an object that the search saw as held from outside.
  bool mayHaveMadeGarbage = false;
  /// The live objects and their slots, which the next search will have to look at again.
  int64_t liveWork = 0;

private:
  bool admit(Object *object);
  void keepAllFrom(Object *held);

  std::vector<Object *> examined;
  /// Has room for all of `examined`.
  std::vector<Object *> work;
  bool isFull = false;
};

} // namespace oblea::rt
