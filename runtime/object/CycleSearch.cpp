#include "runtime/object/CycleSearch.h"

#include "runtime/system/Counters.h"

#include <cstdlib>

namespace oblea::rt {
namespace {

/// What is added to the count of an object that is examined, and then of one that is found to live.
constexpr int64_t examinedMark = -(int64_t{1} << 62);
constexpr int64_t liveMark = int64_t{1} << 61;

bool isExamined(const Object *object) { return object->references < 0; }
bool isLive(const Object *object) { return object->references >= examinedMark + liveMark; }

/// Reads only the slots that may hold a cyclic object. Other threads may be writing the others.
template <typename Visit> void forEachCyclicChild(Object *object, Visit visit) {
  forEachChild(object, std::mem_fn(&TypeInfo::mayBeCyclic), [&](Object *child) {
    if (child->type->isCyclic)
      visit(child);
  });
}

int64_t slotsOf(Object *object) {
  return object->type->kind == TypeInfo::Array ? static_cast<Array *>(object)->count
                                               : std::ssize(object->type->fields);
}

} // namespace

bool CycleSearch::admit(Object *object) {
  if (!isFull && examined.size() == examined.capacity()) {
    try {
      work.reserve(2 * examined.size() + 16);
      examined.reserve(2 * examined.size() + 16);
    } catch (const std::bad_alloc &) {
      // For good: a reference to an examined object must have been taken off its count.
      isFull = true;
    }
  }
  if (isFull)
    return false;
  // Without a holder, it is the business of a thread that is waiting to free it.
  if (object->references.fetch_add(examinedMark) == 0) {
    object->references = 0;
    return false;
  }
  examined.push_back(object);
  return true;
}

void CycleSearch::examine(Object *root) {
  size_t next = examined.size();
  if (isExamined(root) || !admit(root))
    return;
  for (; next < examined.size(); ++next)
    forEachCyclicChild(examined[next], [&](Object *child) {
      if (isExamined(child) || admit(child))
        --child->references;
    });
}

/// Also puts the references that live objects hold back on the counts.
void CycleSearch::keepAllFrom(Object *held) {
  held->references += liveMark;
  for (work.push_back(held); !work.empty();) {
    Object *object = work.back();
    work.pop_back();
    liveWork += 1 + slotsOf(object);
    forEachCyclicChild(object, [&](Object *child) {
      if (!isExamined(child))
        return;
      bool isNew = !isLive(child);
      child->references += isNew ? liveMark + 1 : 1;
      if (isNew)
        work.push_back(child);
    });
  }
}

void CycleSearch::sweep(void (*forget)(Object &), DeadList &tensors) {
  for (Object *object : examined)
    if (!isLive(object) && object->references > examinedMark)
      keepAllFrom(object);

  DeadList dead;
  auto drop = [&](Object *child) {
    // Another holder may free it as soon as it is no longer ours.
    const TypeInfo &type = *child->type;
    if (--child->references == 0)
      (type.kind == TypeInfo::Tensor ? tensors : dead).push(child);
    else if (type.isCyclic)
      mayHaveMadeGarbage = true;
  };
  auto dispose = [&](Object *object) {
    if (object->type->isCyclic)
      forget(*object);
    std::free(object);
    counters.liveObjects.add(-1);
  };

  for (Object *object : examined)
    if (!isLive(object))
      forEachChild(object, [&](Object *child) {
        if (!isExamined(child))
          drop(child);
      });
  // A live object may have lost its last holder since it was found to live.
  constexpr int64_t marks = examinedMark + liveMark;
  for (Object *object : examined)
    if (!isLive(object))
      dispose(object);
    else if (object->references.fetch_sub(marks) == marks)
      dead.push(object);
  while (Object *object = dead.pop()) {
    forEachChild(object, drop);
    dispose(object);
  }
}

} // namespace oblea::rt
