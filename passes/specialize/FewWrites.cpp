// The methods of `Tensors` that make a write by indices cost what it touches. The library scatters
// into all that a view shows, and these follow the few elements to the view's root:
//
//   root with view(scatter(view(root), x at i))   becomes   scatter(root, x at positions)
//
// If that root is an argument with strides, only those elements are committed.
#include "passes/specialize/Tensors.h"

namespace oblea::specializer {

/// Whether the tensor shows all of its root, in that one's order.
static bool isReshapedRoot(const Object &tensor) {
  const Object *view = &tensor;
  while (view->parent && view->step.kind == ViewStep::Reshape)
    view = view->parent;
  return !view->parent;
}

static bool liesInStridedArgument(const Object &tensor) {
  const Object &root = *tensor.storage->root;
  return root.real && !root.layout.isRowMajor();
}

/// `numbers` has the position of each element of the scatter's base.
static Written writtenBy(DagBuilder &dag, ir::ScatterOp op, Value numbers) {
  Value positions =
      dag.gather(dag.reshape(numbers, ir::shapeOf(op.getBase())), op.getAxis(), op.getIndices());
  int64_t count = ir::sizeOf(positions);
  return {dag.reshape(op.getSource(), count), dag.reshape(positions, count)};
}

bool Tensors::isFew(int64_t written, const Object &tensor) const {
  const Object &copied = liesInStridedArgument(tensor) ? *tensor.storage->root : tensor;
  // A position for each element costs several times as much as moving it.
  return mode.scattersInPlace && !mode.gradientDepth && written > 0 &&
         isSparse(4 * written, copied.layout.size());
}

bool Tensors::prefersReplacing(const Object &tensor, const Object &source) const {
  return !tensor.isOpen() && !source.isOpen() && isFew(source.layout.size(), tensor) &&
         (rt::byteSize(tensor.type->dtype) < 4 || !isReshapedRoot(tensor) ||
          liesInStridedArgument(tensor));
}

Value Tensors::withScattered(Object &tensor, Value whole, Value part) {
  auto op = ir::throughReshapes(part).getDefiningOp<ir::ScatterOp>();
  if (!op || !isFew(ir::sizeOf(op.getSource()), tensor) || isReshapedRoot(tensor) ||
      Stepped::mayRunOff(tensor) ||
      ir::throughReshapes(op.getBase()) !=
          ir::throughReshapes(overlays.settle(viewOf(tensor, whole))))
    return {};
  ArrayRef<int64_t> shape = tensor.storage->root->shape();
  auto [elements, positions] = writtenBy(dag, op, replayViews(tensor, dag.iota(shape)));
  return dag.reshape(
      dag.scatter(dag.reshape(overlays.settle(whole), ir::sizeOf(shape)), elements, 0, positions),
      shape);
}

std::optional<Written> Tensors::fewWrittenTo(Object &argument, Value contents) {
  auto op = ir::throughReshapes(contents).getDefiningOp<ir::ScatterOp>();
  if (!op || argument.layout.isRowMajor() || !isFew(ir::sizeOf(op.getSource()), argument) ||
      dag.argumentNumberOf(ir::throughReshapes(op.getBase())) != argument.number)
    return std::nullopt;
  return writtenBy(dag, op, dag.iota(argument.shape()));
}

} // namespace oblea::specializer
