#include "passes/legality/Contract.h"

#include "mlir-dialects/Reporting.h"
#include "passes/fusion/Blocks.h"
#include "passes/legality/Fusibility.h"

namespace oblea {

static bool storesIntermediate(Operation *op) {
  auto store = dyn_cast<ir::StoreOp>(op);
  if (!store || store.getValue().getDefiningOp<ir::AccumulateOp>())
    return false;
  Value result = store->getParentOp()->getResult(store.getOutput());
  // What is broadcast to a far larger shape is no intermediate of the full size.
  return llvm::none_of(result.getUsers(), [&](Operation *user) {
    auto kernel = dyn_cast<ir::KernelOp>(user);
    return ir::isSink(user) || isa<ir::ReshapeOp>(user) || user->hasAttr(blocksName) ||
           (kernel && ir::sizeOf(result) < ir::sizeOf(kernel.getExtents()));
  });
}

LogicalResult verifyContract(ir::DagOp dag) {
  if (!dag.getContract())
    return success();
  if (!dag.getFused())
    return mlir::emitError(dag.getLoc(), "run oblea-fuse first");
  mlir::WalkResult walked = dag.walk<mlir::WalkOrder::PreOrder>([](Operation *op) {
    if (op->hasAttr(blocksName))
      return mlir::WalkResult::skip();
    if (Fusibility::canBeInLoop(op) && !storesIntermediate(op))
      return mlir::WalkResult::advance();
    return mlir::WalkResult(report(op->getLoc(), rt::ErrorCode::NotFusible,
                                   "this function's gradient or batch cannot be fused; use Jit"));
  });
  return failure(walked.wasInterrupted());
}

} // namespace oblea
