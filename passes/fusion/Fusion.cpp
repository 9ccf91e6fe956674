#include "passes/fusion/Fusion.h"

#include "mlir-dialects/Reporting.h"
#include "passes/fusion/Blocks.h"
#include "passes/fusion/Decompose.h"
#include "passes/fusion/Draft.h"
#include "passes/fusion/Iterate.h"
#include "passes/fusion/ScalarNest.h"
#include "passes/fusion/ScatterIndices.h"
#include "passes/fusion/TidyLoops.h"
#include "passes/fusion/Unroll.h"

namespace oblea {

using namespace ir;

static LogicalResult fuseBlock(DagOp dag, mlir::Block &block, const FusionOptions &options,
                               size_t &visits) {
  for (Operation &op : block) {
    if (isa<MapOp, IterateOp, ConstantOp, IotaOp, ReduceOp, MatmulOp, View>(op) || isSink(&op))
      continue;
    if (isa<GradientOp, TangentOp, BatchOp, VariableOp, DetachOp, SlopeOp, CustomOp>(op))
      return mlir::emitError(op.getLoc(), "run oblea-grad first");
    if (!fusion::runsAlone(&op))
      return reportMissingRule(&op, "rule for fusion");
    if (auto loop = dyn_cast<RepeatOp>(op); loop && loop.getNative())
      continue;
    for (mlir::Region &region : op.getRegions())
      if (failed(fuseBlock(dag, region.front(), options, visits)))
        return failure();
  }
  std::optional<size_t> own =
      fusion::Fuser(block, dag.getContract() && !block.getParentOp()->hasAttr(blocksName), options)
          .run();
  visits += own.value_or(0);
  return own ? success()
             : report(dag.getLoc(), rt::ErrorCode::Limit,
                      "the kernels would compute more than " + Twine(mostFusedValues) +
                          " values; " +
                          (dag.getContract() ? "Fuse recomputes what Jit would store"
                                             : "a loop unrolls, so take fewer steps in one call"));
}

static void markNativeLoops(mlir::Block &block) {
  for (RepeatOp loop : block.getOps<RepeatOp>()) {
    if (ScalarNest(loop).isValid())
      loop.walk([](RepeatOp each) { each.setNative(true); });
    else
      markNativeLoops(*loop.getBody());
  }
}

mlir::FailureOr<size_t> fuse(DagOp dag, const FusionOptions &options) {
  size_t visits = 0;
  if (dag.getFused())
    return visits;
  if (failed(unrollLoops(dag)))
    return failure();
  if (!dag.getContract())
    tidyLoops(dag);
  if (!dag.getContract() && options.elementwise && !options.forGpu)
    markNativeLoops(*dag.getBody());
  if (failed(decomposeReductions(dag, options.forGpu)))
    return failure();
  if (dag.getContract() || (options.forGpu && options.elementwise))
    iterateByElement(*dag.getBody(), !dag.getContract());
  // A GPU has arithmetic to spare, and would wait for the host after each block.
  if (dag.getContract() && options.all() && !options.forGpu && failed(computeInBlocks(dag)))
    return failure();
  if (failed(simplifyScatters(dag, options.forGpu)) ||
      failed(fuseBlock(dag, *dag.getBody(), options, visits)))
    return failure();
  dag.setFused(true);
  return visits;
}

} // namespace oblea
