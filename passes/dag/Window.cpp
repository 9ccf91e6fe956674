#include "passes/dag/Window.h"

namespace oblea {

using namespace ir;

Window::Window(UpdateOp op) : Window(op.getPart()) {
  for (auto [axis, start] : llvm::zip(partialAxes(shapeOf(part), shapeOf(op)), op.getStarts()))
    starts[axis] = start;
}

void Window::unslice(DagBuilder &dag, int64_t axis, Value start) {
  starts[axis] = starts[axis] ? dag.map(MapKind::Add, {start, starts[axis]}) : start;
}

bool Window::unreshape(DagBuilder &dag, ArrayRef<int64_t> view, ArrayRef<int64_t> source) {
  if (squeezed(view) != squeezed(source))
    return false;
  Shape shape(source.size(), 1);
  SmallVector<Value, 4> moved(source.size());
  for (size_t from = 0, to = 0; to < source.size(); ++to) {
    if (source[to] == 1)
      continue;
    while (view[from] == 1)
      ++from;
    shape[to] = shapeOf(part)[from];
    moved[to] = starts[from++];
  }
  part = dag.reshape(part, shape);
  starts = moved;
  return true;
}

void Window::unpermute(DagBuilder &dag, ArrayRef<int64_t> order) {
  Shape inverse = inversePermutation(order);
  part = dag.permute(part, inverse);
  starts = llvm::map_to_vector<4>(inverse, [&](int64_t axis) { return starts[axis]; });
}

Value Window::readFrom(DagBuilder &dag, Value whole) const {
  for (int64_t axis : partialAxes(shapeOf(part), shapeOf(whole)))
    whole = dag.slice(whole, axis, startOf(dag, axis), shapeOf(part)[axis]);
  return whole;
}

Value Window::writeInto(DagBuilder &dag, Value whole) const {
  if (sizeOf(part) == 0 || shapeOf(part) == shapeOf(whole))
    return sizeOf(part) == 0 ? whole : part;
  auto given = llvm::map_to_vector(partialAxes(shapeOf(part), shapeOf(whole)),
                                   [&](int64_t axis) { return startOf(dag, axis); });
  return dag.add<UpdateOp>(shapeOf(whole), elementOf(whole), whole, part, mlir::ValueRange(given));
}

Value Window::selectInto(DagBuilder &dag, Value whole) const {
  Window inside = *this;
  inside.part = dag.broadcast(dag.truth(true), shapeOf(part));
  Value isInside = inside.padTo(dag, shapeOf(whole));
  return dag.select(isInside, padTo(dag, shapeOf(whole)), whole);
}

Value Window::padTo(DagBuilder &dag, ArrayRef<int64_t> shape) const {
  Value padded = part;
  for (int64_t axis : partialAxes(shapeOf(part), shape))
    padded = dag.pad(padded, axis, startOf(dag, axis), shape[axis]);
  return padded;
}

} // namespace oblea
