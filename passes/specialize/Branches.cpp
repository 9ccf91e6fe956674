// Control flow. A branch on an operand guards its outcome; a branch on data runs both arms, one
// after the other, and selects between what they left in each cell.
#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

using ir::MapKind;

void Specializer::write(Cell &cell, Abstract value) {
  // What a fork has saved, the older ones that can see the cell have saved too.
  for (const std::unique_ptr<Fork> &waiting : llvm::reverse(forks))
    if (cell.birth >= waiting->birth || !waiting->saved.try_emplace(&cell, cell.value).second)
      break;
  oldestWrite = std::min(oldestWrite, cell.birth);
  storageVersion += cell.isStorage;
  cell.value = value;
  cell.written = true;
}

Fork *Specializer::fork(Value condition) {
  return forks.emplace_back(std::make_unique<Fork>(Fork{condition, ++clock})).get();
}

Fork Specializer::take(Fork *waiting) {
  Fork taken = std::move(*waiting);
  forks.erase(std::ranges::lower_bound(forks, taken.birth, {}, &Fork::birth));
  heapVersion += !taken.saved.empty();
  return taken;
}

void Specializer::switchTo(Fork *waiting) {
  Fork next = take(waiting);
  for (const auto &[cell, value] : next.saved)
    write(*cell, value);
  path = next.condition;
  gone = false;
}

void Specializer::join(Fork *waiting, Value condition) {
  if (gone) {
    switchTo(waiting);
    return;
  }
  Fork other = take(waiting);
  for (const auto &[cell, value] : other.saved)
    write(*cell, choose(condition, value, cell->value));
  path = path && other.condition ? dag.map(MapKind::Or, {other.condition, path}) : Value();
}

void Specializer::arrive(Exit &exit) {
  if (Fork *waiting = std::exchange(exit.waiting, nullptr))
    join(waiting, waiting->condition);
}

void Specializer::leave(Exit &exit) {
  arrive(exit);
  exit.waiting = fork(path);
  gone = true;
  ++jumps;
}

Abstract Specializer::choose(Value condition, const Abstract &yes, const Abstract &no) {
  if (yes == no || no.kind == Abstract::Unset)
    return yes;
  if (yes.kind == Abstract::Unset)
    return no;
  // A storage's contents are data too, of one shape on both sides.
  if (yes.kind < Abstract::Reference && no.kind < Abstract::Reference)
    return scalarOf(dag.select(condition, nodeOf(yes), nodeOf(no)));
  auto isTensor = [](const Abstract &side) {
    return side.object && side.object->is(TypeInfo::Tensor);
  };
  if (isTensor(yes) && isTensor(no) && yes.object->shape() == no.object->shape())
    return chooseTensor(condition, *deref(yes), *deref(no));
  if (yes.kind == Abstract::Conflict || no.kind == Abstract::Conflict)
    return yes.kind == Abstract::Conflict ? yes : no;
  conflicts.push_back({frame->current, yes.object, no.object});
  bytes += 2 * sizeof(Conflict);
  return {.kind = Abstract::Conflict, .slot = static_cast<int32_t>(conflicts.size() - 1)};
}

void Specializer::failConflict(const Conflict &conflict) {
  auto [branch, yes, no] = conflict;
  rt::Site site = ir::siteOf(branch);
  std::string what = yes && no && yes->storage && no->storage
                         ? "tensors of shapes " + rt::toString(yes->layout.shape()) + " and " +
                               rt::toString(no->layout.shape())
                         : "different objects";
  fault(ErrorCode::UnsupportedBody,
        "data chooses between " + what + " on line " + Twine(site.line) +
            "; a transformed function can select only numbers, or tensors of one shape");
  // A result or a field is needed when the body has ended, so there is no use to point at.
  if (!frame)
    rt::addFrame(site);
}

Value Specializer::onThisPath(Value condition) {
  return path ? dag.map(MapKind::And, {path, condition}) : condition;
}

void Specializer::addCheck(Value condition, ErrorCode code, const Text &message) {
  Check check{onThisPath(condition), {}, {code, message.pieces, {}, stackTrace()}};
  if (mlir::TypedAttr fixed = splatOf(check.condition); fixed && !ir::toSlot(fixed))
    return;
  for (const auto &[value, spec] : message.values) {
    check.values.push_back(nodeOf(value));
    check.step.types.push_back(value.type);
    check.step.formats.push_back(spec);
  }
  bytes += 2 * sizeof(Check) + message.bytes() +
           check.step.trace.size() * (sizeof(rt::Site) + 2 * entryOverhead);
  checks.push_back(std::move(check));
}

bool Specializer::runIf(ir::IfOp op) {
  Abstract condition = frame->values.lookup(op.getCondition());
  if (condition.isKnown())
    return runBlock(pin(condition, "") == 1 ? op.getThenRegion() : op.getElseRegion());

  Value entry = path;
  size_t jumpsBefore = jumps;
  Fork *otherArm = fork(onThisPath(dag.negate(condition.node)));
  path = onThisPath(condition.node);
  if (!runBlock(op.getThenRegion()))
    return false;
  Fork *firstArm = gone ? nullptr : fork(path);
  switchTo(otherArm);
  if (!runBlock(op.getElseRegion()))
    return false;
  frame->current = op;
  if (firstArm)
    join(firstArm, condition.node);
  // A path that faults need not be told apart afterwards, since the call then fails.
  if (jumps == jumpsBefore)
    path = entry;
  return true;
}

bool Specializer::runLoop(ir::LoopOp op) {
  Loop loop;
  Value test = cast<ir::ConditionOp>(op.getTest().front().back()).getCondition();
  Value entry = path;
  size_t jumpsBefore = jumps;
  frame->loops.push_back(&loop);
  for (bool skipTest = op.getBodyFirst(); !gone; skipTest = false) {
    if (!skipTest) {
      if (!runBlock(op.getTest()))
        return false;
      frame->current = op;
      std::optional<int64_t> again =
          gone ? 0 : pin(frame->values.lookup(test), "a loop's condition");
      if (!again)
        return false;
      if (!*again)
        break;
    }
    if (!runBlock(op.getAction()))
      return false;
    arrive(loop.continues);
    if (!runBlock(op.getStep()))
      return false;
  }
  frame->loops.pop_back();
  arrive(loop.breaks);
  if (!frame->returns.waiting) {
    path = entry;
    jumps = jumpsBefore;
  }
  return true;
}

} // namespace oblea::specializer
