#include "passes/dag/Rebuild.h"

#include "mlir/IR/IRMapping.h"

namespace oblea {

void rebuildDag(ir::DagOp dag, Rewrite rewrite, Finish finish) {
  eraseDeadNodes(dag);
  mlir::Block *old = dag.getBody();
  DagBuilder builder(dag.getRegion().emplaceBlock());
  mlir::IRMapping mapping;
  for (Operation &op : *old) {
    auto operands = llvm::map_to_vector(op.getOperands(),
                                        [&](Value operand) { return mapping.lookup(operand); });
    builder.location = op.getLoc();
    if (!isa<ir::OutputOp>(op)) {
      mapping.map(op.getResults(), rewrite(builder, &op, operands));
      continue;
    }
    for (auto [before, now] : llvm::zip(op.getOperands(), operands))
      now = finish ? finish(builder, before, now) : now;
    builder.output(operands);
  }
  old->erase();
}

} // namespace oblea
