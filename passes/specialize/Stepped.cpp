#include "passes/specialize/Stepped.h"

#include "passes/dag/Scatters.h"

namespace oblea::specializer {

using ir::MapKind;

static bool hasLink(const Object &tensor, llvm::function_ref<bool(const Object &)> matches) {
  for (const Object *view = &tensor; view->parent; view = view->parent)
    if (matches(*view))
      return true;
  return false;
}

bool Stepped::applies(const Object &tensor) {
  auto skips = [](const Object &view) {
    return view.step.kind == ViewStep::Derived &&
           ir::sizeOf(view.shape()) < ir::sizeOf(view.parent->shape()) &&
           isSparse(1, ir::sizeOf(view.parent->shape()));
  };
  return ir::sizeOf(tensor.shape()) > 0 && hasLink(tensor, skips);
}

bool Stepped::mayRunOff(const Object &tensor) {
  return hasLink(tensor, [](const Object &view) { return view.step.kind == ViewStep::Shift; });
}

Stepped::Stepped(DagBuilder &dag, const Object &tensor, Value numbers)
    : dag(dag), shape(tensor.shape()),
      positions(dag.map(MapKind::Sub, {flat(numbers), dag.index(1)})) {
  if (!mayRunOff(tensor))
    return;
  isInside = dag.map(MapKind::Le, {dag.index(0), positions});
  positions = dag.map(MapKind::Max, {positions, dag.index(0)});
}

Value Stepped::read(Value whole) const {
  Value taken = dag.gather(flat(whole), 0, positions);
  if (isInside)
    taken = dag.select(isInside, taken, dag.number(ir::elementOf(whole), 0));
  return dag.reshape(taken, shape);
}

Value Stepped::write(Value whole, Value part) const {
  Value source = flat(part);
  if (!isInside)
    return dag.reshape(scatterDistinct(dag, flat(whole), source, 0, positions), ir::shapeOf(whole));
  // What lies outside repeats the write of an element inside. If there is none, the root's first
  // element is written as it is.
  Value numbers = dag.iota(ir::shapeOf(positions));
  Value stand = dag.reduce(ir::ReduceKind::Max, dag.select(isInside, numbers, dag.index(0)), 0, 1);
  Value from = dag.select(isInside, numbers, stand);
  source = dag.select(isInside, source, dag.slice(flat(whole), 0, dag.index(0), 1));
  return dag.reshape(
      dag.scatter(flat(whole), dag.gather(source, 0, from), 0, dag.gather(positions, 0, from)),
      ir::shapeOf(whole));
}

} // namespace oblea::specializer
