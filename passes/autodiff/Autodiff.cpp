#include "passes/autodiff/Autodiff.h"

#include "mlir-dialects/Reporting.h"
#include "passes/autodiff/Batcher.h"
#include "passes/autodiff/Pullback.h"
#include "passes/dag/Arms.h"
#include "passes/dag/Rebuild.h"
#include "passes/dag/Round.h"

namespace oblea {
namespace {

using namespace ir;

bool isMarker(Operation *op) { return isa<VariableOp, DetachOp, SlopeOp>(op); }

LogicalResult reportTooLarge(DagOp dag, uint64_t deepest) {
  std::string message = (deepest ? "the gradients" : "the batches") +
                        std::string(" would take more than ") + std::to_string(mostExpandedNodes) +
                        " operations; ";
  // Without loops, a few levels of nesting stay far below the limit.
  bool isLong = llvm::hasNItemsOrMore(dag.getRegion().front(), 10'000);
  if (deepest > 1)
    message += "each of the " + std::to_string(deepest) + " nested calls of Grad multiplies them" +
               (isLong ? ", and " : "");
  if (deepest <= 1 || isLong)
    message += "a loop that unrolls counts once for each round, so take fewer steps in one call";
  return report(dag.getLoc(), rt::ErrorCode::Limit, message);
}

Rebuilt expand(DagBuilder &builder, Operation *op, ArrayRef<Value> operands) {
  if (auto gradient = dyn_cast<GradientOp>(op))
    return Pullback(builder, gradient.getDepth(), mostExpandedNodes)
        .sweep({{operands[0], builder.number(elementOf(operands[0]), 1)}}, operands.drop_front());
  if (isa<BatchOp>(op)) {
    Batcher items(builder, sizeOf(operands[1]));
    items.bind(operands[0], operands[1]);
    if (failed(items.sweep(operands.drop_front(2))))
      return failure();
    return llvm::map_to_vector(operands.drop_front(2),
                               [&](Value value) { return items.full(value); });
  }
  if (auto loop = dyn_cast<RepeatOp>(op))
    return rebuildLoop(builder, loop, operands);
  return builder.rebuild(op, operands);
}

Rebuilt dropMarker(DagBuilder &builder, Operation *op, ArrayRef<Value> operands) {
  return isMarker(op) ? SmallVector<Value>{operands[0]} : builder.rebuild(op, operands);
}

} // namespace

LogicalResult expandGradients(DagOp dag) {
  mlir::Region &region = dag.getRegion();
  // Before, so that an arm's gradient is an arm too; and after, for a gradient inside an arm.
  guardArms(dag);
  if (!hasNode(region, [](Operation *op) { return isa<GradientOp, BatchOp>(op) || isMarker(op); }))
    return success();
  uint64_t deepest = 0;
  dag.walk([&](GradientOp gradient) { deepest = std::max(deepest, gradient.getDepth()); });
  auto expandWithinLimit = [&](DagBuilder &builder, Operation *op,
                               ArrayRef<Value> operands) -> Rebuilt {
    // Each gradient around a loop takes one.
    builder.spareTapes = deepest;
    Rebuilt results = expand(builder, op, operands);
    if (succeeded(results) && builder.size() > mostExpandedNodes)
      return reportTooLarge(dag, deepest);
    return results;
  };
  if (failed(rebuildDag(region, expandWithinLimit)) || failed(rebuildDag(region, dropMarker)))
    return failure();
  eraseDeadNodes(region.front());
  guardArms(dag);
  return success();
}

} // namespace oblea
