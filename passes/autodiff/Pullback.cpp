#include "passes/autodiff/Pullback.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Interfaces.h"

namespace oblea {

using namespace ir;

Value Pullback::gradient(unsigned result) {
  Value value = node->getResult(result);
  Value known = gradients.lookup(value);
  return known ? known : dag.zeros(shapeOf(value), elementOf(value));
}

void Pullback::give(unsigned operand, llvm::function_ref<Value()> part) {
  auto sum = gradients.find(node->getOperand(operand));
  if (sum == gradients.end() || !passesGradient(node, operand, depth))
    return;
  if (Value added = part())
    sum->second = sum->second ? dag.map(MapKind::Add, {sum->second, added}) : added;
  else
    lacksRule = true;
}

mlir::FailureOr<SmallVector<Value>> Pullback::sweep(Value value, ArrayRef<Value> variables,
                                                    size_t mostNodes) {
  SmallVector<Operation *> path = nodesBetween(dag, variables, value, depth);
  for (Operation *op : path)
    for (Value result : op->getResults())
      gradients[result] = {};
  DenseSet<Value> leaves(variables.begin(), variables.end());
  gradients[value] = dag.number(elementOf(value), 1);
  for (Operation *op : llvm::reverse(path)) {
    if (dag.size() > mostNodes)
      break;
    if (leaves.contains(op->getResult(0)))
      continue;
    node = op;
    dag.origin = Origin(op);
    auto rules = dyn_cast<Differentiable>(op);
    if (rules)
      rules.pullBack(*this);
    if (!rules || lacksRule)
      return reportMissingRule(op, "derivative");
  }
  return llvm::map_to_vector(variables, [&](Value variable) {
    node = variable.getDefiningOp();
    return gradient();
  });
}

} // namespace oblea
