#include "passes/fusion/ScatterIndices.h"

#include "passes/dag/DagBuilder.h"
#include "passes/dag/Rebuild.h"
#include "llvm/ADT/TypeSwitch.h"

namespace oblea {
namespace {

using namespace ir;

/// If all the lines along the axis have the same indices, gives those; else null.
Value sharedIndices(Value indices, int64_t axis) {
  auto wide = indices.getDefiningOp<BroadcastOp>();
  if (!wide || rankOf(indices) == 1)
    return {};
  ArrayRef<int64_t> shape = shapeOf(wide.getSource());
  int64_t own = axis - (rankOf(indices) - std::ssize(shape));
  int64_t length = own < 0 ? 1 : shape[own];
  return length == sizeOf(shape) && length == shapeOf(indices)[axis] ? wide.getSource() : Value();
}

/// The other operand, if the value is this function of it and that number; else null.
Value operandOf(Value value, MapKind kind, int64_t number) {
  auto map = value ? value.getDefiningOp<MapOp>() : nullptr;
  if (!map || map.getKind() != kind)
    return {};
  auto known = dyn_cast_or_null<mlir::IntegerAttr>(splatOf(map.getOperand(1)));
  return known && known.getValue() == number ? map.getOperand(0) : Value();
}

/// The indices before they were brought within the extent, in the same shape.
Value unresolved(DagBuilder &dag, Value indices, int64_t extent) {
  Value resolved =
      operandOf(operandOf(throughReshapes(indices), MapKind::Min, extent - 1), MapKind::Max, 0);
  auto select = resolved ? resolved.getDefiningOp<MapOp>() : nullptr;
  if (!select || select.getKind() != MapKind::Select)
    return indices;
  Value plain = select.getOperand(2);
  bool matches = operandOf(select.getOperand(0), MapKind::Lt, 0) == plain &&
                 operandOf(select.getOperand(1), MapKind::Add, extent) == plain &&
                 sizeOf(plain) == sizeOf(indices);
  return matches ? dag.reshape(plain, shapeOf(indices)) : indices;
}

bool isPositiveZero(Value value) {
  mlir::TypedAttr known = splatOf(value);
  return known && known == numberAttr(elementOf(value), 0);
}

bool isScatter(Operation *op) { return isa<ScatterOp, ScatterAddOp, ScatterIntoOp>(op); }

} // namespace

LogicalResult simplifyScatters(DagOp dag, bool forGpu) {
  auto rewrite = [&](DagBuilder &builder, Operation *op, ArrayRef<Value> old) -> Rebuilt {
    if (!isScatter(op))
      return builder.rebuild(op, old);
    int64_t axis =
        llvm::TypeSwitch<Operation *, int64_t>(op).Case<ScatterOp, ScatterAddOp, ScatterIntoOp>(
            [](auto scatter) { return scatter.getAxis(); });
    int64_t extent = shapeOf(op->getResult(0))[axis];
    SmallVector<Value> operands(old);
    Value &indices = operands.back();
    if (Value line = sharedIndices(indices, axis))
      indices = builder.reshape(line, {sizeOf(line)});
    if (!forGpu)
      indices = unresolved(builder, indices, extent);
    if (isa<ScatterIntoOp>(op) && isPositiveZero(operands[0]))
      return SmallVector<Value>{builder.scatterAdd(operands[1], axis, indices, extent)};
    return builder.rebuild(op, operands);
  };
  if (!hasNode(dag.getRegion(), isScatter))
    return success();
  if (failed(rebuildDag(dag.getRegion(), rewrite)))
    return failure();
  eraseDeadNodes(*dag.getBody());
  return success();
}

} // namespace oblea
