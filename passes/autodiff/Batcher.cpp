#include "passes/autodiff/Batcher.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Interfaces.h"

namespace oblea {

using namespace ir;

void Batcher::bind(Value variable, Value items) {
  batched[variables.emplace_back(variable)] = items;
}

Shape Batcher::stacked(Value value) const {
  Shape shape = {count};
  llvm::append_range(shape, shapeOf(value));
  return shape;
}

Value Batcher::aligned(Value value, int64_t rank) {
  Value known = lookUp(value);
  if (!known)
    return value;
  Shape shape(rank - rankOf(value) + 1, 1);
  shape[0] = count;
  llvm::append_range(shape, shapeOf(value));
  return dag.reshape(known, shape);
}

LogicalResult Batcher::sweep(ArrayRef<Value> values) {
  SmallVector<Operation *> path = nodesBetween(dag, variables, values, std::nullopt);
  // A loop's reads must stay ahead of the writes that replace what they read.
  if (llvm::any_of(path, llvm::IsaPred<UpdateOp>))
    std::ranges::sort(path, {}, [&](Operation *op) { return dag.numberOf(op->getResult(0)); });
  for (Operation *op : path) {
    dag.origin = Origin(op);
    // Some results of a loop may be the same for all items.
    if (lookUp(op->getResult(0)) ||
        llvm::none_of(op->getOperands(), [&](Value operand) { return lookUp(operand); }))
      continue;
    auto rules = dyn_cast<Batchable>(op);
    if (!rules)
      return reportMissingRule(op, "batched form");
    SmallVector<Value> results = rules.batch(*this);
    if (hasFailed)
      return failure();
    for (auto [result, stack] : llvm::zip_equal(op->getResults(), results))
      batched[result] = stack;
  }
  return success();
}

} // namespace oblea
