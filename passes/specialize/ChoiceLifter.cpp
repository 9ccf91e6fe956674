#include "passes/specialize/ChoiceLifter.h"

namespace oblea::specializer {

Object *ChoiceLifter::viewLike(Object &view, Object &root) {
  SmallVector<Object *> chain;
  for (Object *link = &view; link->parent; link = link->parent)
    chain.push_back(models.lookup_or(link, link));
  Object *result = &root;
  for (Object *model : llvm::reverse(chain)) {
    Object *&known = views[{result, model}];
    if (!known) {
      known = s.memory.newView(*result, model->shape(), model->step);
      models[known] = model;
    }
    result = known;
  }
  return result;
}

Object *ChoiceLifter::lift(Object &tensor) {
  auto liftedOf = [&](Object *other) {
    return other->storage->choices.empty() ? other : lifted.lookup(other);
  };
  // A loop makes a chain of choices that is far longer than the stack is deep.
  SmallVector<Object *> stack = {&tensor};
  while (!stack.empty()) {
    Object &top = *stack.back();
    if (liftedOf(&top)) {
      stack.pop_back();
      continue;
    }
    if (!s.budget.checkLimits())
      return nullptr;
    const Storage &storage = *top.storage;
    Object *yes = viewLike(top, *s.heap.deref(Abstract::reference(storage.choices[0])));
    Object *no = viewLike(top, *s.heap.deref(Abstract::reference(storage.choices[1])));
    if (!liftedOf(yes) || !liftedOf(no))
      stack.append({yes, no});
    else if (!top.parent && liftedOf(yes) == yes && liftedOf(no) == no)
      lifted[&top] = &top;
    else
      lifted.try_emplace(
          &top, s.memory.chooseTensor(storage.condition, *liftedOf(yes), *liftedOf(no)).object);
  }
  return liftedOf(&tensor);
}

} // namespace oblea::specializer
