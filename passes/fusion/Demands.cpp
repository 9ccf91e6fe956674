#include "passes/fusion/Demands.h"

#include "passes/dag/Interfaces.h"
#include "runtime/plan/Names.h"

namespace oblea::fusion {
namespace {

using namespace ir;

Limits orNone(Limits limits) {
  return llvm::count(limits, Value()) == std::ssize(limits) ? Limits() : limits;
}

/// What an op needs of an operand, if `own` is needed of its result.
Limits demandOn(Operation *op, unsigned operand, const Limits &own) {
  ArrayRef<int64_t> from = shapeOf(op->getOperand(operand));
  if (isa<ReduceOp>(op))
    return operand == 0 ? limitsFrom(lengthsOf(op), from) : Limits();
  if (isa<MatmulOp>(op))
    return operand < 2 ? limitsFrom(lengthsOfFactor(lengthsOf(op), operand), from) : Limits();
  // A gather reads wherever its indices point, so all of them must be right.
  if (own.empty() || !(isa<MapOp>(op) || (isa<View>(op) && operand == 0)))
    return {};
  ArrayRef<int64_t> to = shapeOf(op->getResult(0));
  if (isa<ReshapeOp>(op))
    return squeezed(from) == squeezed(to) ? own : Limits();
  Limits limits;
  for (auto [axis, extent] : llvm::enumerate(from)) {
    if (extent == 1)
      continue;
    int64_t after = cast<Batchable>(op).axisAfter(operand, static_cast<int64_t>(axis));
    limits.push_back(after < 0 ? Value() : own[squeezed(to.take_front(after)).size()]);
  }
  return orNone(limits);
}

/// By position among the outputs: those of which the call hands out only a corner.
DenseMap<unsigned, Limits> findCorners(mlir::Block &block) {
  DenseMap<unsigned, Limits> corners;
  auto dag = dyn_cast<DagOp>(block.getParentOp());
  auto values = llvm::to_vector(itemsOf<ValueAttr>(dag ? dag.getValuesAttr() : nullptr));
  auto is = [](ValueAttr value, rt::Node::Kind kind) {
    return rt::parseWord<rt::Node::Kind>(value.getKind()) == kind;
  };
  for (ValueAttr value : values) {
    if (!is(value, rt::Node::Corner))
      continue;
    ArrayRef<int32_t> outputs = value.getOutputs();
    Limits &limits = corners[outputs.back()];
    for (auto [length, extent] : llvm::zip(value.getChildren(), value.getExtents()))
      if (!is(values[length], rt::Node::Constant))
        limits.push_back(throughReshapes(block.back().getOperand(outputs.consume_front())));
      else if (extent != 1)
        limits.emplace_back();
  }
  return corners;
}

} // namespace

Limits limitsFrom(mlir::ValueRange lengths, ArrayRef<int64_t> shape) {
  Limits limits;
  for (auto [length, extent] : llvm::zip(lengths, shape))
    if (extent != 1)
      limits.push_back(isOpen(length, extent) ? throughReshapes(length) : Value());
  return orNone(limits);
}

DenseMap<Value, Limits> findDemands(mlir::Block &block) {
  DenseMap<Value, Limits> demands;
  DenseMap<unsigned, Limits> corners = findCorners(block);
  if (corners.empty() && llvm::all_of(block, [](Operation &op) { return lengthsOf(&op).empty(); }))
    return demands;
  for (Operation &op : llvm::reverse(block)) {
    Limits own = op.getNumResults() == 1 ? demands.lookup(op.getResult(0)) : Limits();
    for (mlir::OpOperand &operand : op.getOpOperands()) {
      unsigned number = operand.getOperandNumber();
      Limits wanted = isa<OutputOp>(op) ? corners.lookup(number) : demandOn(&op, number, own);
      Limits &known = demands.try_emplace(operand.get(), wanted).first->second;
      for (auto [axis, limit] : llvm::enumerate(known))
        limit = !wanted.empty() && wanted[axis] == limit ? limit : Value();
      known = orNone(known);
    }
  }
  for (auto &[node, limits] : demands) {
    for (Value &limit : limits)
      if (Operation *maker = limit ? limit.getDefiningOp() : nullptr;
          maker && !(node.getDefiningOp() && maker->isBeforeInBlock(node.getDefiningOp())))
        limit = nullptr;
    limits = orNone(limits);
  }
  return demands;
}

} // namespace oblea::fusion
