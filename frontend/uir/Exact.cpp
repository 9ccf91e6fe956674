#include "frontend/uir/Exact.h"

namespace oblea::uir {

using namespace ir;

Value fold(DagBuilder &dag, ReduceKind kind, Value source, int64_t count) {
  Shape shape(shapeOf(source));
  std::fill_n(shape.begin(), count, 1);
  if (shape != shapeOf(source))
    source = dag.add<ReduceOp>(shape, elementOf(source), kind, source, 0, count,
                               SumOrder::Sequential, mlir::ValueRange());
  return dag.reshape(source, ArrayRef(shape).drop_front(count));
}

Value sequentialMatmul(DagBuilder &dag, Value lhs, Value rhs) {
  int64_t m = shapeOf(lhs)[0];
  int64_t k = shapeOf(rhs)[0];
  int64_t n = shapeOf(rhs)[1];
  if (!elementOf(lhs).isInteger() && n > 1 && k > 1)
    return dag.add<MatmulOp>({m, n}, elementOf(lhs), lhs, rhs, SumOrder::Sequential, Chained::None,
                             mlir::ValueRange());
  Value products = dag.map(
      MapKind::Mul, {dag.reshape(dag.swapLastAxes(lhs), {k, m, 1}), dag.reshape(rhs, {k, 1, n})});
  return fold(dag, ReduceKind::Sum, products, 1);
}

Value orderedMax(DagBuilder &dag, Value left, Value right) {
  Value larger = dag.map(MapKind::Max, {left, right});
  Type element = elementOf(left);
  if (element.isInteger())
    return larger;
  // Of equal numbers only zeros differ, and their sum is negative only if both are.
  Value zero = dag.number(element, 0);
  Value bothZero = dag.map(
      MapKind::And, {dag.map(MapKind::Eq, {left, zero}), dag.map(MapKind::Eq, {right, zero})});
  return dag.select(bothZero, dag.map(MapKind::Add, {left, right}), larger);
}

} // namespace oblea::uir
