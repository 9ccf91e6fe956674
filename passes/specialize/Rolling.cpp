#include "passes/specialize/Rolling.h"

#include "passes/specialize/RoundTrial.h"

namespace oblea::specializer {

using ir::MapKind;

/// A loop of at most this many rounds is not worth a step of its own. The decision goes by the
/// count in this call, so that it is the same whether or not that is an argument.
constexpr int64_t fewestRounds = 4;
/// A loop may begin with this many rounds that are unlike the rest.
constexpr int64_t mostPeeled = 2;
/// A loop that has failed so often, as an inner one can, is not tried again.
constexpr unsigned mostFailures = 8;
constexpr int64_t never = std::numeric_limits<int64_t>::max();

std::optional<bool> Rolling::tryRest(const Abstract &test, bool hasTested) {
  if (rounds++ != nextTry)
    return unroll(test);
  nextTry = never;
  LoopRecord &record = s.loops.records[op];
  auto function = op->getParentOfType<ir::FuncOp>();
  // Unrolled, the values of all rounds would wait for their tangents, or be computed again at once.
  bool keepsShort = s.callStack.frame->inLibrary && function.getBoundsMemory() &&
                    (s.mode.recomputing || s.mode.orders > s.mode.gradientDepth);
  if (test.isKnown() && s.callStack.frame->inLibrary && !function.getKeepsLoops())
    return false;
  if (s.mode.underContract && !test.isKnown()) {
    reason = "Fuse makes one kernel of all its rounds";
    return unroll(test);
  }
  std::optional<Counter> counter = hasTested ? Counter::guess(s, op) : std::nullopt;
  isBounded = counter && counter->rounds;
  if ((test.isKnown() || isBounded) && (record.mustUnroll || record.failures >= mostFailures)) {
    reason = record.reason;
    return unroll(test);
  }
  if (counter && counter->rounds && test.isKnown() && !keepsShort &&
      s.scalars.pin(s.ranges.apply(MapKind::Le, *counter->rounds, Abstract::constant(fewestRounds)),
                    "") == 1) {
    // The count was a guess.
    nextTry = rounds + fewestRounds;
    reason = reason.empty() ? "it is short" : reason;
    return unroll(test);
  }

  RoundTrial trial(s, op, test, counter);
  std::optional<Obstacle> obstacle = trial.run();
  if (trial.hasFailed())
    return std::nullopt;
  if (!obstacle) {
    s.loops.records[op].failures = 0;
    return trial.commit() ? std::optional(true) : std::nullopt;
  }
  reason = std::move(obstacle->reason);
  if (obstacle->mayPass && rounds <= mostPeeled) {
    nextTry = rounds;
    return false;
  }
  s.loops.records[op].failures += !trial.prefersUnrolling();
  return unroll(test);
}

bool Rolling::endsOnDataAlone() const {
  ir::LoopOp loop = op;
  if (!testOf(loop).getDefiningOp<ir::ConstantOp>() ||
      !(exits.breaks.waiting || s.callStack.frame->returns.waiting))
    return false;
  auto dependsOnData = [&](Operation *jump) {
    if (!isa<ir::ReturnOp>(jump) &&
        !(isa<ir::BreakOp>(jump) && jump->getParentOfType<ir::LoopOp>() == loop))
      return mlir::WalkResult::advance();
    for (Operation *around = jump; around != loop; around = around->getParentOp())
      if (auto branch = dyn_cast<ir::IfOp>(around);
          branch && s.callStack.frame->values.lookup(branch.getCondition()).kind == Abstract::Data)
        return mlir::WalkResult::advance();
    return mlir::WalkResult::interrupt();
  };
  return !loop.walk(dependsOnData).wasInterrupted();
}

std::optional<bool> Rolling::unroll(const Abstract &test) {
  bool mayNeverEnd = test.isKnown() ? rounds == mostPeeled + 2 && endsOnDataAlone() : !isBounded;
  if (mayNeverEnd && s.mode.underContract)
    return fault(ErrorCode::UnsupportedBody,
                 "data decides when this loop ends, so it cannot be fused; bound it by an integer "
                 "and leave it early with 'break', or use Jit");
  if (mayNeverEnd) {
    s.scalars.unpinned = test.node;
    s.scalars.unpinnedUse = "the end of a loop";
    return fault(ErrorCode::UnsupportedBody,
                 "data decides when this loop ends, so its rounds must be alike, but " + reason);
  }
  if (!reason.empty() && rounds <= mostPeeled + 2)
    s.loops.records[op].reason = reason;
  return false;
}

void Rolling::explainFailure() const {
  constexpr int64_t manyRounds = 100;
  if (rounds >= manyRounds && !reason.empty() && rt::pendingError().code == ErrorCode::Limit &&
      !s.request.missingStatics && !std::exchange(s.loops.hasExplainedLimit, true))
    rt::pendingError().message +=
        "; the loop on line " + std::to_string(ir::siteOf(op).line) + " unrolls because " + reason;
}

} // namespace oblea::specializer
