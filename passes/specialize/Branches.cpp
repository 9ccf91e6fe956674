// The interpreter's branches and loops.
#include "passes/specialize/Counter.h"
#include "passes/specialize/Rolling.h"

namespace oblea::specializer {

bool Interpreter::runIf(ir::IfOp op) {
  Abstract condition = s.callStack.frame->values.lookup(op.getCondition());
  if (condition.isKnown())
    return runBlock(s.scalars.pin(condition, "") == 1 ? op.getThenRegion() : op.getElseRegion());

  Value entry = s.paths.current;
  size_t jumpsBefore = s.paths.jumps;
  Fork *otherArm = s.paths.fork(s.paths.onThisPath(s.dag.negate(condition.node)));
  s.paths.current = s.paths.onThisPath(condition.node);
  if (!runBlock(op.getThenRegion()))
    return false;
  Fork *firstArm = s.paths.gone ? nullptr : s.paths.fork(s.paths.current);
  s.paths.switchTo(otherArm);
  if (!runBlock(op.getElseRegion()))
    return false;
  s.callStack.frame->current = op;
  if (firstArm)
    s.joins.join(firstArm, condition.node);
  // A path that faults need not be told apart afterwards, since the call then fails.
  if (s.paths.jumps == jumpsBefore)
    s.paths.current = entry;
  return true;
}

bool Interpreter::runRound(ir::LoopOp op, Loop &loop) {
  if (!runBlock(op.getAction()))
    return false;
  s.joins.arrive(loop.continues);
  return runBlock(op.getStep());
}

Result Interpreter::runTest(ir::LoopOp op) {
  if (!runBlock(op.getTest()))
    return std::nullopt;
  s.callStack.frame->current = op;
  return s.paths.gone ? Abstract::constant(0, DType::Bool)
                      : s.callStack.frame->values.lookup(testOf(op));
}

void Interpreter::leaveIf(Value condition, Exit &exit, llvm::function_ref<void()> prepare) {
  Fork *staying = s.paths.fork(s.paths.onThisPath(s.dag.negate(condition)));
  s.paths.current = s.paths.onThisPath(condition);
  prepare();
  s.joins.leave(exit);
  s.paths.switchTo(staying);
}

bool Interpreter::runLoop(ir::LoopOp op) {
  Loop loop;
  Value entry = s.paths.current;
  size_t jumpsBefore = s.paths.jumps;
  s.callStack.frame->loops.push_back(&loop);
  Rolling rolling(s, op, loop);
  for (bool skipTest = op.getBodyFirst(); !s.paths.gone; skipTest = false) {
    Result test = skipTest ? Abstract::constant(1, DType::Bool) : runTest(op);
    if (!test)
      return false;
    if (test->isKnown() && s.scalars.pin(*test, "") == 0)
      break;
    std::optional<bool> isDone = rolling.tryRest(*test, !skipTest);
    if (!isDone)
      return false;
    if (*isDone)
      break;
    if (!test->isKnown())
      leaveIf(s.dag.negate(test->node), loop.breaks);
    if (!runRound(op, loop)) {
      rolling.explainFailure();
      return false;
    }
  }
  s.callStack.frame->loops.pop_back();
  s.callStack.frame->current = op;
  s.joins.arrive(loop.breaks);
  if (!s.callStack.frame->returns.waiting) {
    s.paths.current = entry;
    s.paths.jumps = jumpsBefore;
  }
  return true;
}

} // namespace oblea::specializer
