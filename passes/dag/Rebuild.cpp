#include "passes/dag/Rebuild.h"

#include "mlir/IR/IRMapping.h"

namespace oblea {

static LogicalResult rebuildInto(mlir::Block &fresh, mlir::Block &old, Rewrite rewrite,
                                 Finish finish) {
  mlir::IRMapping mapping;
  for (Value input : old.getArguments())
    mapping.map(input, fresh.addArgument(input.getType(), input.getLoc()));
  DagBuilder builder(fresh);
  for (Operation &op : old) {
    auto operands = llvm::map_to_vector(op.getOperands(),
                                        [&](Value operand) { return mapping.lookup(operand); });
    builder.origin = Origin(&op);
    if (ir::isSink(&op)) {
      for (auto [before, now] : llvm::zip(op.getOperands(), operands))
        now = finish ? finish(builder, before, now) : now;
      builder.rebuild(&op, operands);
      continue;
    }
    for (mlir::Region &inner : op.getRegions())
      if (failed(rebuildDag(inner, rewrite, finish)))
        return failure();
    Rebuilt results = rewrite(builder, &op, operands);
    if (failed(results))
      return failure();
    mapping.map(op.getResults(), *results);
  }
  return success();
}

LogicalResult rebuildDag(mlir::Region &region, Rewrite rewrite, Finish finish) {
  mlir::Block &old = region.front();
  eraseDeadNodes(old);
  mlir::Block &fresh = region.emplaceBlock();
  LogicalResult result = rebuildInto(fresh, old, rewrite, finish);
  (succeeded(result) ? old : fresh).erase();
  return result;
}

} // namespace oblea
