#include "passes/autodiff/Autodiff.h"

#include "mlir-dialects/Reporting.h"
#include "passes/autodiff/Chunks.h"
#include "passes/autodiff/Pullback.h"
#include "passes/autodiff/Pushforward.h"
#include "passes/dag/Arms.h"
#include "passes/dag/Rebuild.h"
#include "passes/dag/Round.h"

namespace oblea {
namespace {

using namespace ir;

bool isMarker(Operation *op) { return isa<VariableOp, DetachOp, SlopeOp, CustomOp>(op); }

LogicalResult reportTooLarge(DagOp dag, uint64_t deepest) {
  std::string message = (deepest ? "the gradients" : "the batches") +
                        std::string(" would take more than ") + std::to_string(mostExpandedNodes) +
                        " operations; ";
  // Without loops, a few levels of nesting stay far below the limit.
  bool isLong = llvm::hasNItemsOrMore(dag.getRegion().front(), 10'000);
  if (deepest > 1)
    message += "each of the " + std::to_string(deepest) + " nested derivatives multiplies them" +
               (isLong ? ", and " : "");
  if (deepest <= 1 || isLong)
    message += "a loop that unrolls counts once for each round, so take fewer steps in one call";
  return report(dag.getLoc(), rt::ErrorCode::Limit, message);
}

Rebuilt expandTangent(DagBuilder &builder, TangentOp op, ArrayRef<Value> operands) {
  ArrayRef<Value> values = operands.take_front(op.getValues().size());
  size_t count = op.getVariables().size();
  Pushforward forward(builder, op.getDepth(), mostExpandedNodes);
  for (auto [variable, direction] :
       llvm::zip(operands.slice(values.size(), count), operands.take_back(count)))
    if (sizeOf(variable) != 0)
      forward.bind(variable, direction);
  if (failed(forward.sweep(values)))
    return failure();
  SmallVector<Value> results;
  for (Value value : values)
    results.push_back(forward.primalOf(value));
  for (Value value : values)
    results.push_back(forward.tangentOf(value));
  return results;
}

Rebuilt expand(DagBuilder &builder, Operation *op, ArrayRef<Value> operands) {
  if (auto gradient = dyn_cast<GradientOp>(op))
    return Pullback(builder, gradient.getDepth(), mostExpandedNodes)
        .sweep({{operands[0], builder.number(elementOf(operands[0]), 1)}}, operands.drop_front());
  if (auto tangent = dyn_cast<TangentOp>(op))
    return expandTangent(builder, tangent, operands);
  if (isa<BatchOp>(op))
    return batchInChunks(builder, operands[0], operands[1], operands.drop_front(2));
  if (auto loop = dyn_cast<RepeatOp>(op))
    return rebuildLoop(builder, loop, operands);
  return builder.rebuild(op, operands);
}

Rebuilt dropMarker(DagBuilder &builder, Operation *op, ArrayRef<Value> operands) {
  return isMarker(op) ? SmallVector<Value>(operands.take_front(op->getNumResults()))
                      : builder.rebuild(op, operands);
}

} // namespace

LogicalResult expandGradients(DagOp dag) {
  mlir::Region &region = dag.getRegion();
  // Before, so that an arm's gradient is an arm too; and after, for a gradient inside an arm.
  guardArms(dag);
  if (!hasNode(region, [](Operation *op) {
        return isa<GradientOp, TangentOp, BatchOp>(op) || isMarker(op) || markOf(op, recomputeName);
      }))
    return success();
  uint64_t deepest = 0;
  dag.walk([&](GradientOp gradient) { deepest = std::max(deepest, gradient.getDepth()); });
  dag.walk([&](TangentOp tangent) { deepest = std::max(deepest, tangent.getDepth()); });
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
  dag.walk([](Operation *op) {
    if (markOf(op, recomputeName))
      op->removeDiscardableAttr(recomputeName);
  });
  guardArms(dag);
  return success();
}

} // namespace oblea
