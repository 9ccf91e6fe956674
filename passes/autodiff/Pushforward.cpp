#include "passes/autodiff/Pushforward.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Interfaces.h"

namespace oblea {

using namespace ir;

void Pushforward::bind(Value variable, Value direction) {
  tangents[variables.emplace_back(variable)] = direction;
}

Value Pushforward::tangent(unsigned operand) const {
  Value known = tangents.lookup(node->getOperand(operand));
  return known && passesGradient(node, operand, depth) ? known : Value();
}

Value Pushforward::applyLinear(Operation *op) {
  SmallVector<Value> operands(op->getOperands());
  for (auto [number, operand] : llvm::enumerate(operands))
    if (!elementOf(operand).isInteger())
      operand = tangentOrZeros(number);
  return dag.rebuild(op, operands).front();
}

Value Pushforward::add(Value left, Value right) {
  if (!left || !right)
    return left ? left : right;
  return dag.map(MapKind::Add, {left, right});
}

Operation *Pushforward::renew(Operation *op) {
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return primalOf(operand); });
  if (llvm::equal(operands, op->getOperands()))
    return op;
  SmallVector<Value> results = dag.rebuild(op, operands);
  for (auto [old, fresh] : llvm::zip(op->getResults(), results))
    primals[old] = fresh;
  return sameKindOr(results.front().getDefiningOp(), op);
}

LogicalResult Pushforward::sweep(ArrayRef<Value> values) {
  SmallVector<Operation *> path = nodesBetween(dag, variables, values, std::nullopt);
  // What reads a tensor stays ahead of the write that replaces it.
  std::ranges::sort(path, {}, [&](Operation *op) { return dag.numberOf(op->getResult(0)); });
  for (Operation *op : path) {
    if (dag.size() > mostNodes)
      break;
    if (tangents.contains(op->getResult(0)))
      continue;
    node = op;
    auto rules = dyn_cast<Differentiable>(renew(op));
    if (llvm::none_of(llvm::seq(op->getNumOperands()),
                      [&](unsigned operand) { return tangent(operand); }))
      continue;
    if (!rules)
      return reportMissingRule(op, "derivative");
    dag.origin = Origin(op);
    SmallVector<Value> results = rules.pushForward(*this);
    if (hasFailed)
      return failure();
    for (auto [result, part] : llvm::zip_equal(op->getResults(), results))
      if (part)
        tangents[result] = dag.broadcast(part, shapeOf(result));
  }
  return success();
}

} // namespace oblea
