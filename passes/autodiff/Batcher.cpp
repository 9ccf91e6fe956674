#include "passes/autodiff/Batcher.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Interfaces.h"

namespace oblea {

using namespace ir;

Batcher::Batcher(DagBuilder &dag, Value variable, Value items)
    : dag(dag), count(sizeOf(items)), variable(variable) {
  batched[variable] = items;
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

mlir::FailureOr<SmallVector<Value>> Batcher::sweep(ArrayRef<Value> values) {
  for (Operation *op : nodesBetween(dag, variable, values, std::nullopt)) {
    dag.origin = Origin(op);
    if (op == variable.getDefiningOp())
      continue;
    auto rules = dyn_cast<Batchable>(op);
    if (!rules)
      return reportMissingRule(op, "batched form");
    SmallVector<Value> results = rules.batch(*this);
    for (auto [result, stack] : llvm::zip_equal(op->getResults(), results))
      batched[result] = stack;
  }
  return llvm::map_to_vector(values, [&](Value value) { return full(value); });
}

} // namespace oblea
