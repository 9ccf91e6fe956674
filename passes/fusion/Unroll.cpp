#include "passes/fusion/Unroll.h"

#include "mlir-dialects/Reporting.h"
#include "mlir/IR/IRMapping.h"
#include "passes/dag/Rebuild.h"
#include "passes/fusion/Fusion.h"
#include "passes/fusion/Iterate.h"

namespace oblea {
namespace {

using namespace ir;

Rebuilt rewrite(DagBuilder &dag, Operation *op, ArrayRef<Value> operands);

/// From whether there is a round and the loop's inputs, to the same for the next round.
Rebuilt runRound(DagBuilder &dag, RepeatOp loop, ArrayRef<Value> state) {
  mlir::IRMapping mapping;
  mapping.map(loop.getBody()->getArguments(), state.drop_front());
  auto operandsOf = [&](Operation &op) {
    return llvm::map_to_vector(op.getOperands(), [&](Value old) { return mapping.lookup(old); });
  };
  for (Operation &op : loop.getBody()->without_terminator()) {
    Rebuilt results = rewrite(dag, &op, operandsOf(op));
    if (failed(results))
      return failure();
    mapping.map(op.getResults(), *results);
  }
  SmallVector<Value> next(state);
  llvm::copy(operandsOf(loop.getBody()->back()), next.begin());
  return next;
}

/// The condition's axes are the values' first.
SmallVector<Value> selectEach(DagBuilder &dag, Value condition, ArrayRef<Value> yes,
                              ArrayRef<Value> no) {
  SmallVector<Value> chosen;
  for (auto [one, other] : llvm::zip(yes, no)) {
    Shape shape(shapeOf(condition));
    shape.resize(rankOf(one), 1);
    chosen.push_back(one == other ? one : dag.select(dag.reshape(condition, shape), one, other));
  }
  return chosen;
}

Rebuilt unroll(DagBuilder &dag, RepeatOp loop, ArrayRef<Value> operands) {
  auto carriedIn = [&](ArrayRef<Value> state) { return state.slice(1, loop.getNumResults()); };
  auto hasEnded = [](ArrayRef<Value> state) {
    return splatOf(state.front()) && !toSlot(splatOf(state.front()));
  };
  SmallVector<Value> state(operands);
  while (!hasEnded(state)) {
    if (dag.size() > mostFusedValues)
      return report(loop.getLoc(), rt::ErrorCode::Limit,
                    "under Fuse this loop unrolls into more than " + Twine(mostFusedValues) +
                        " operations; use Jit");
    Rebuilt next = runRound(dag, loop, state);
    if (failed(next))
      return failure();
    // An arm becomes selects again.
    if (!splatOf(state.front()))
      return hasEnded(*next) ? selectEach(dag, state.front(), carriedIn(*next), carriedIn(state))
                             : dag.rebuild(loop, state);
    state = std::move(*next);
  }
  return SmallVector<Value>(carriedIn(state));
}

/// The select, if the value is a choice between a tape with a record and another.
MapOp choiceOfTapes(Value value) {
  auto map = value.getDefiningOp<MapOp>();
  return map && map.getKind() == MapKind::Select && map.getOperand(1).getDefiningOp<PushOp>()
             ? map
             : nullptr;
}

Rebuilt rewrite(DagBuilder &dag, Operation *op, ArrayRef<Value> operands) {
  if (auto loop = dyn_cast<RepeatOp>(op)) {
    bool isArm = static_cast<bool>(splatOf(loop.getAgain()));
    return iteratesByElement(loop) && !isArm ? dag.rebuild(loop, operands)
                                             : unroll(dag, loop, operands);
  }
  // A loop that goes backwards asks whether its tape has more.
  auto map = dyn_cast<MapOp>(op);
  bool asks = map && map.getKind() == MapKind::Ne;
  if (MapOp choice = asks || isa<PopOp>(op) ? choiceOfTapes(operands.front()) : nullptr) {
    auto given = [&](unsigned side) {
      SmallVector<Value> own(operands);
      own.front() = dag.broadcast(choice.getOperand(side), shapeOf(choice));
      return *rewrite(dag, op, own);
    };
    return selectEach(dag, choice.getOperand(0), given(1), given(2));
  }
  if (auto push = operands.empty() ? nullptr : operands.front().getDefiningOp<PushOp>();
      push && (asks || isa<PopOp>(op)))
    return asks ? SmallVector<Value>{dag.broadcast(dag.truth(true), shapeOf(map))}
                : SmallVector<Value>(push->getOperands());
  if (isa<PopOp>(op) && splatOf(operands.front()))
    return llvm::map_to_vector(op->getResults(), [&](Value result) {
      return dag.zeros(shapeOf(result), elementOf(result));
    });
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
