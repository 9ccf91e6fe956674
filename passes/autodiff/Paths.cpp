#include "passes/autodiff/Paths.h"

#include "passes/dag/Interfaces.h"

namespace oblea {

bool passesGradient(Operation *op, unsigned operand, uint64_t depth) {
  auto isInteger = [](Value value) { return ir::elementOf(value).isInteger(); };
  if (isInteger(op->getOperand(operand)) || llvm::all_of(op->getResults(), isInteger))
    return false;
  auto rules = dyn_cast<Differentiable>(op);
  return !rules || rules.passesGradient(operand, depth);
}

SmallVector<Operation *> nodesBetween(const DagBuilder &dag, ArrayRef<Value> variables,
                                      ArrayRef<Value> roots,
                                      std::optional<uint64_t> gradientDepth) {
  // Nothing older than the variables can depend on them, which bounds the walk by the body's size.
  size_t oldest = dag.size();
  DenseMap<Operation *, bool> depends;
  SmallVector<Operation *> order;
  for (Value variable : variables) {
    oldest = std::min(oldest, dag.numberOf(variable));
    depends[variable.getDefiningOp()] = true;
    order.push_back(variable.getDefiningOp());
  }
  SmallVector<std::pair<Operation *, unsigned>> stack;
  auto visit = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (op && dag.numberOf(value) >= oldest && depends.try_emplace(op, false).second)
      stack.emplace_back(op, 0);
  };
  auto follows = [&](Operation *op, unsigned operand) {
    return !gradientDepth || passesGradient(op, operand, *gradientDepth);
  };
  for (Value root : roots) {
    for (visit(root); !stack.empty();) {
      auto [op, next] = stack.back();
      if (next < op->getNumOperands()) {
        ++stack.back().second;
        if (follows(op, next))
          visit(op->getOperand(next));
        continue;
      }
      stack.pop_back();
      if (llvm::any_of(op->getOpOperands(), [&](mlir::OpOperand &operand) {
            return follows(op, operand.getOperandNumber()) &&
                   depends.lookup(operand.get().getDefiningOp());
          })) {
        depends[op] = true;
        order.push_back(op);
      }
    }
  }
  return order;
}

Operation *sameKindOr(Operation *rebuilt, Operation *old) {
  bool isSame = rebuilt && rebuilt->getName() == old->getName() &&
                rebuilt->getOperandTypes() == old->getOperandTypes() &&
                rebuilt->getPropertiesAsAttribute() == old->getPropertiesAsAttribute();
  return isSame ? rebuilt : old;
}

DenseSet<Value> variablesReaching(const DagBuilder &dag, ArrayRef<Value> variables, Value value) {
  DenseSet<Value> reached = {value};
  for (Operation *op : nodesBetween(dag, variables, value, 1))
    for (auto [index, operand] : llvm::enumerate(op->getOperands()))
      if (passesGradient(op, index, 1))
        reached.insert(operand);
  return reached;
}

} // namespace oblea
