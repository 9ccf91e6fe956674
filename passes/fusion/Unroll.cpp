#include "passes/fusion/Unroll.h"

#include "mlir-dialects/Reporting.h"
#include "mlir/IR/IRMapping.h"
#include "passes/dag/Rebuild.h"
#include "passes/fusion/Fusion.h"

namespace oblea {
namespace {

using namespace ir;

Rebuilt rewrite(DagBuilder &dag, Operation *op, ArrayRef<Value> operands);

Rebuilt unroll(DagBuilder &dag, RepeatOp loop, ArrayRef<Value> operands) {
  SmallVector<Value> state(operands);
  for (mlir::TypedAttr again; (again = splatOf(state.front())) && toSlot(again);) {
    if (dag.size() > mostFusedValues)
      return report(loop.getLoc(), rt::ErrorCode::Limit,
                    "under Fuse this loop unrolls into more than " + Twine(mostFusedValues) +
                        " operations; use Jit");
    mlir::IRMapping mapping;
    mapping.map(loop.getBody()->getArguments(), llvm::drop_begin(state));
    auto operandsOf = [&](Operation &op) {
      return llvm::map_to_vector(op.getOperands(), [&](Value old) { return mapping.lookup(old); });
    };
    for (Operation &op : loop.getBody()->without_terminator()) {
      Rebuilt results = rewrite(dag, &op, operandsOf(op));
      if (failed(results))
        return failure();
      mapping.map(op.getResults(), *results);
    }
    llvm::copy(operandsOf(loop.getBody()->back()), state.begin());
  }
  if (!splatOf(state.front()))
    return dag.rebuild(loop, state);
  return SmallVector<Value>(ArrayRef(state).slice(1, loop.getNumResults()));
}

Rebuilt rewrite(DagBuilder &dag, Operation *op, ArrayRef<Value> operands) {
  if (auto loop = dyn_cast<RepeatOp>(op))
    return unroll(dag, loop, operands);
  auto push = operands.empty() ? nullptr : operands.front().getDefiningOp<PushOp>();
  if (push && isa<PopOp>(op))
    return SmallVector<Value>(push->getOperands());
  // A loop that goes backwards asks whether its tape has more.
  if (auto map = dyn_cast<MapOp>(op); push && map && map.getKind() == MapKind::Ne)
    return SmallVector<Value>{dag.broadcast(dag.truth(true), shapeOf(map))};
  if (auto reduce = dyn_cast<ReduceOp>(op); reduce && elementOf(reduce).isInteger() &&
                                            reduce.getKind() == ReduceKind::Max &&
                                            splatOf(operands.front()))
    return SmallVector<Value>{
        dag.broadcast(dag.constant(splatOf(operands.front())), shapeOf(reduce))};
  return dag.rebuild(op, operands);
}

} // namespace

LogicalResult unrollLoops(DagOp dag) {
  if (!dag.getContract() || dag.getOps<RepeatOp>().empty())
    return success();
  return rebuildDag(dag.getRegion(), rewrite);
}

} // namespace oblea
