#include "passes/autodiff/Recompute.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Round.h"

namespace oblea {

using namespace ir;

Operation *Recomputation::standInFor(DagBuilder &dag, Operation *op) {
  mlir::Attribute number = markOf(op, recomputeName);
  if (!number)
    return op;
  Call &call = calls[number];
  if (!call.mark)
    call.mark = mlir::Builder(dag.context()).getI64IntegerAttr(static_cast<int64_t>(dag.size()));
  // A variable may stand for what a loop carries, which is not its operand.
  auto isKept = [&](Value value) {
    Operation *source = value.getDefiningOp();
    return markOf(source, recomputeName) != number || isa<VariableOp>(source) ||
           call.copies.contains(value);
  };
  for (Operation *node : nodesBehind(dag, {op->getResult(0)}, isKept)) {
    auto operands = llvm::map_to_vector(
        node->getOperands(), [&](Value operand) { return call.copies.lookupOrDefault(operand); });
    Origin again = Origin(node).with(recomputeName, {}).with(againName, call.mark);
    call.copies.map(node->getResults(), dag.rebuild(node, operands, again));
  }
  return sameKindOr(call.copies.lookupOrDefault(op->getResult(0)).getDefiningOp(), op);
}

} // namespace oblea
