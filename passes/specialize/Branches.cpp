// The interpreter's branches and loops.
#include "passes/specialize/Specializer.h"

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

bool Interpreter::runLoop(ir::LoopOp op) {
  Loop loop;
  Value test = cast<ir::ConditionOp>(op.getTest().front().back()).getCondition();
  Value entry = s.paths.current;
  size_t jumpsBefore = s.paths.jumps;
  s.callStack.frame->loops.push_back(&loop);
  for (bool skipTest = op.getBodyFirst(); !s.paths.gone; skipTest = false) {
    if (!skipTest) {
      if (!runBlock(op.getTest()))
        return false;
      s.callStack.frame->current = op;
      std::optional<int64_t> again =
          s.paths.gone
              ? 0
              : s.scalars.pin(s.callStack.frame->values.lookup(test), "a loop's condition");
      if (!again)
        return false;
      if (!*again)
        break;
    }
    if (!runBlock(op.getAction()))
      return false;
    s.joins.arrive(loop.continues);
    if (!runBlock(op.getStep()))
      return false;
  }
  s.callStack.frame->loops.pop_back();
  s.joins.arrive(loop.breaks);
  if (!s.callStack.frame->returns.waiting) {
    s.paths.current = entry;
    s.paths.jumps = jumpsBefore;
  }
  return true;
}

} // namespace oblea::specializer
