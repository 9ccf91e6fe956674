// Turns the drafts into kernel ops, which take the place of the nodes.
#include "mlir/IR/IRMapping.h"
#include "passes/dag/DagBuilder.h"
#include "passes/fusion/Draft.h"

namespace oblea::fusion {

using namespace ir;

void Fuser::emitKernels() {
  auto builder = mlir::OpBuilder::atBlockEnd(&block);
  mlir::IRMapping stored;
  auto inMemory = [&](Value value) -> Value {
    Value buffer = stored.lookupOrDefault(throughReshapes(value));
    return buffer.getType() == value.getType()
               ? buffer
               : ReshapeOp::create(builder, value.getLoc(), value.getType(), buffer);
  };
  for (Draft &draft : drafts) {
    if (draft.runsAlone) {
      Operation *old = draft.origin.getDefiningOp();
      SmallVector<Value> operands = llvm::map_to_vector(old->getOperands(), inMemory);
      Operation *step = builder.insert(old->cloneWithoutRegions());
      step->setOperands(operands);
      for (auto [own, region] : llvm::zip(step->getRegions(), old->getRegions()))
        own.takeBody(region);
      stored.map(old->getResults(), step->getResults());
      continue;
    }
    auto [extents, groups, sumColumns] = arrangeAxes(draft, options.forGpu);
    mlir::DenseI64ArrayAttr limits = inputsFor(draft, draft.limits);
    auto inputs = llvm::map_to_vector(draft.inputs, [&](auto input) {
      return input.second ? input.first : stored.lookupOrDefault(input.first);
    });
    auto kernel = KernelOp::create(builder, draft.origin.getLoc(),
                                   mlir::ValueRange(draft.outputs.getArrayRef()).getTypes(), inputs,
                                   extents, groups, draft.boundary, limits, sumColumns);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*draft.body)))
      if (op.use_empty() && !isa<StoreOp, ProductOp>(op))
        op.erase();
    kernel.getRegion().push_back(draft.body.release());
    stored.map(draft.outputs.getArrayRef(), kernel.getResults());
  }
  for (Operation *sink : sinks) {
    sink->setOperands(llvm::map_to_vector(sink->getOperands(), inMemory));
    sink->moveBefore(&block, block.end());
  }
  eraseDeadNodes(block);
}

} // namespace oblea::fusion
