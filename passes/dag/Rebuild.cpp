#include "passes/dag/Rebuild.h"

#include "mlir/IR/IRMapping.h"

namespace oblea {

void rebuildDag(ir::DagOp dag, Rewrite rewrite) {
  eraseDeadNodes(dag);
  mlir::Block *old = dag.getBody();
  DagBuilder builder(dag.getRegion().emplaceBlock());
  mlir::IRMapping mapping;
  for (Operation &op : *old) {
    auto operands = llvm::map_to_vector(op.getOperands(),
                                        [&](Value operand) { return mapping.lookup(operand); });
    builder.location = op.getLoc();
    if (isa<ir::OutputOp>(op))
      builder.output(operands);
    else
      mapping.map(op.getResults(), rewrite(builder, &op, operands));
  }
  old->erase();
}

} // namespace oblea
