// Rewrites that come just before fusion, so that Grad and Autocast see the simple forms:
//
//   matmul(a, v)      becomes   sum(a * v')
//   matmul(half, b)   becomes   matmul(cast(half), b)
//   mean(x)           becomes   isFinite(mean(x)) ? mean(x) : mean(x / 2^k) * 2^k
//   update(x, part)   becomes   select(inside, pad(part), x), unless the part is small
#include "passes/fusion/Decompose.h"

#include "passes/dag/Interfaces.h"
#include "passes/dag/Rebuild.h"
#include "passes/dag/Window.h"

namespace oblea {
namespace {

using namespace ir;

/// A matrix times a vector would fill one lane of a register tile, but is a fine row reduction; and
/// an outer product has nothing to sum.
bool isDegenerateProduct(Operation *op) {
  return isa<MatmulOp>(op) &&
         (shapeOf(op->getResult(0)).back() == 1 || shapeOf(op->getOperand(0)).back() == 1);
}

bool hasNarrowFactor(Operation *op) {
  auto product = dyn_cast<MatmulOp>(op);
  return product && (elementOf(product.getLhs()) != elementOf(product) ||
                     elementOf(product.getRhs()) != elementOf(product));
}

Value plainProduct(DagBuilder &dag, MatmulOp op, ArrayRef<Value> operands) {
  auto widen = [&](Value factor) {
    return elementOf(factor) == elementOf(op) ? factor
                                              : castUnderViews(dag, factor, elementOf(op)).first;
  };
  std::array<Value, 2> factors = {widen(operands[0]), widen(operands[1])};
  return isDegenerateProduct(op) ? dag.matmulBySums(factors[0], factors[1], op.getChained())
                                 : dag.rebuild(op, factors).front();
}

bool isMeanThatCanOverflow(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce || reduce.getKind() != ReduceKind::Mean)
    return false;
  // Down columns, a float32 mean adds each element in float64.
  if (elementOf(reduce).isF32() && classifyReduction(shapeOf(reduce.getSource()), reduce.getFirst(),
                                                     reduce.getLast()) == Extent::Column)
    return false;
  auto map = reduce.getSource().getDefiningOp<MapOp>();
  if (!map || map.getKind() != MapKind::Cast)
    return true;
  Type original = elementOf(map.getOperand(0));
  return !original.isInteger() && !original.isF16();
}

/// The sum of the scaled elements cannot overflow, but it loses the smallest of them, so it serves
/// only where the plain sum does overflow. The two share their pass over the elements.
Value guardedMean(DagBuilder &dag, ReduceOp op, Value source) {
  Type element = elementOf(source);
  int exponent = static_cast<int>(llvm::Log2_64_Ceil(sizeOf(source) / sizeOf(op))) + 1;
  auto scaled = [&](Value value, int by) {
    return dag.map(MapKind::Mul, {value, dag.number(element, std::ldexp(1.0, by))});
  };
  Value plain = dag.rebuild(op, source).front();
  Value safe = scaled(dag.rebuild(op, scaled(source, -exponent)).front(), exponent);
  Value isFinite =
      dag.map(MapKind::Lt, {dag.map(MapKind::Abs, plain), dag.number(element, INFINITY)});
  return dag.select(isFinite, plain, safe);
}

} // namespace

LogicalResult decomposeReductions(DagOp dag) {
  auto isOddProduct = [](Operation *op) { return isDegenerateProduct(op) || hasNarrowFactor(op); };
  auto isBetterFused = [&](Operation *op) {
    auto update = dyn_cast<UpdateOp>(op);
    auto loop = dyn_cast<RepeatOp>(op->getParentOp());
    return update && !(loop && loop.getNative()) &&
           (dag.getContract() || !isSparse(sizeOf(update.getPart()), sizeOf(update)));
  };
  auto changes = [&](Operation *op) {
    return isOddProduct(op) || isMeanThatCanOverflow(op) || isBetterFused(op);
  };
  auto rewrite = [&](DagBuilder &builder, Operation *op, ArrayRef<Value> operands) -> Rebuilt {
    if (isOddProduct(op))
      return SmallVector<Value>{plainProduct(builder, cast<MatmulOp>(op), operands)};
    if (isMeanThatCanOverflow(op))
      return SmallVector<Value>{guardedMean(builder, cast<ReduceOp>(op), operands[0])};
    if (!isBetterFused(op))
      return builder.rebuild(op, operands);
    Window window(operands[1]);
    for (auto [axis, start] :
         llvm::zip(partialAxes(shapeOf(operands[1]), shapeOf(operands[0])), operands.drop_front(2)))
      window.starts[axis] = start;
    return SmallVector<Value>{window.selectInto(builder, operands[0])};
  };
  if (hasNode(dag.getRegion(), changes) && failed(rebuildDag(dag.getRegion(), rewrite)))
    return failure();
  eraseDeadNodes(*dag.getBody());
  return success();
}

} // namespace oblea
