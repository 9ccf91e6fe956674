#include "passes/dag/Lengths.h"

#include "runtime/plan/Tiling.h"

namespace oblea {

using namespace ir;

bool isOpen(Value length, int64_t extent) {
  mlir::TypedAttr fixed = splatOf(length);
  return !fixed || toSlot(fixed) != extent;
}

mlir::ValueRange lengthsOf(Operation *op) {
  if (auto reduce = dyn_cast_or_null<ReduceOp>(op))
    return reduce.getLengths();
  auto product = dyn_cast_or_null<MatmulOp>(op);
  return product ? mlir::ValueRange(product.getLengths()) : mlir::ValueRange();
}

SmallVector<Value> lengthsOfFactor(mlir::ValueRange lengths, unsigned operand) {
  if (lengths.empty())
    return {};
  SmallVector<Value> own(lengths.drop_back());
  own[own.size() - 1 - operand] = lengths.back();
  return own;
}

Value isWithin(DagBuilder &dag, ArrayRef<int64_t> shape, mlir::ValueRange lengths) {
  Value inside = dag.truth(true);
  for (auto [axis, length] : llvm::enumerate(lengths))
    if (isOpen(length, shape[axis]))
      inside =
          dag.map(MapKind::And,
                  {inside, dag.map(MapKind::Lt,
                                   {dag.coordinate(shape, static_cast<int64_t>(axis)), length})});
  return inside;
}

Value fillBeyond(DagBuilder &dag, Value value, mlir::ValueRange lengths, double fill) {
  return lengths.empty() ? value
                         : dag.select(isWithin(dag, shapeOf(value), lengths), value,
                                      dag.number(elementOf(value), fill));
}

Value countWithin(DagBuilder &dag, mlir::ValueRange lengths, int64_t first, int64_t last,
                  Type element) {
  Value count = lengths[first];
  for (int64_t axis = first + 1; axis < last; ++axis)
    count = dag.map(MapKind::Mul, {count, lengths[axis]});
  return dag.cast(count, element);
}

Value withoutMinusZero(DagBuilder &dag, Value value) {
  return elementOf(value).isInteger()
             ? value
             : dag.map(MapKind::Add, {value, dag.number(elementOf(value), 0)});
}

static Value identityOf(DagBuilder &dag, ReduceKind kind, Type element) {
  if (kind != ReduceKind::Min && kind != ReduceKind::Max)
    return dag.number(element, kind == ReduceKind::Prod);
  if (!element.isInteger())
    return dag.number(element, kind == ReduceKind::Min ? INFINITY : -INFINITY);
  unsigned width = element.getIntOrFloatBitWidth();
  return dag.constant(
      fromSlot(element, kind == ReduceKind::Min ? llvm::maxIntN(width) : llvm::minIntN(width)));
}

Value reduceMasked(DagBuilder &dag, ReduceKind kind, Value source, int64_t first, int64_t last,
                   mlir::ValueRange lengths) {
  Type element = elementOf(source);
  source =
      dag.select(isWithin(dag, shapeOf(source), lengths), source, identityOf(dag, kind, element));
  if (kind != ReduceKind::Mean)
    return dag.reduce(kind, source, first, last);
  // No sum of float32 overflows float64.
  Type wide = mlir::Float64Type::get(dag.context());
  Value total = dag.reduce(ReduceKind::Sum, dag.cast(source, wide), first, last);
  return dag.cast(dag.map(MapKind::Div, {total, countWithin(dag, lengths, first, last, wide)}),
                  element);
}

Value matmulMasked(DagBuilder &dag, MatmulOp like, Value lhs, Value rhs, mlir::ValueRange lengths) {
  return dag.matmul(fillBeyond(dag, lhs, lengthsOfFactor(lengths, 0)),
                    fillBeyond(dag, rhs, lengthsOfFactor(lengths, 1)), like.getChained(),
                    elementOf(like));
}

bool addsAlikeMasked(ArrayRef<int64_t> shape, ArrayRef<bool> isOpen, ArrayRef<bool> isReduced) {
  auto axes = llvm::filter_to_vector(llvm::seq(shape.size()),
                                     [&](size_t axis) { return shape[axis] != 1; });
  auto reduced = llvm::filter_to_vector(axes, [&](size_t axis) { return isReduced[axis]; });
  if (reduced.empty())
    return true;
  size_t last = axes.back();
  if (!isOpen[last] && llvm::none_of(reduced, [&](size_t axis) { return isOpen[axis]; }))
    return true;
  if (reduced.front() == last)
    return shape[last] <= rt::elementsPerTile;
  return axes.size() == 2 && !isOpen[last] && shape[axes.front()] < rt::manyRows &&
         shape[last] * rt::fewestRowsPerColumnTile <= rt::elementsPerTile;
}

bool addsAlikeMaskedOnGpu(ArrayRef<int64_t> shape, ArrayRef<bool> isOpen,
                          ArrayRef<bool> isReduced) {
  auto axes = llvm::filter_to_vector(llvm::seq(shape.size()),
                                     [&](size_t axis) { return shape[axis] != 1; });
  const auto *reduced = llvm::find_if(axes, [&](size_t axis) { return isReduced[axis]; });
  return reduced == axes.end() || llvm::none_of(axes, [&](size_t axis) { return isOpen[axis]; }) ||
         (*reduced == axes.back() && !isOpen[*reduced]);
}

} // namespace oblea
