#include "passes/specialize/RoundTrial.h"

#include "passes/fusion/Iterate.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

using ir::MapKind;

static bool isTensor(const Abstract &value) { return value.object && value.object->storage; }
static bool isNumber(const Abstract &value) {
  return value.isKnown() || value.kind == Abstract::Data;
}

RoundTrial::RoundTrial(Specializer &s, ir::LoopOp op, const Abstract &test,
                       std::optional<Counter> counter)
    : s(s), op(op), frame(*s.callStack.frame), test(test), counter(counter),
      items(s, op,
            std::max({s.mode.batchStart, s.paths.journal ? s.paths.journal->start : 0,
                      s.paths.forks.empty() ? 0 : s.paths.forks.back()->birth})),
      objects(s, ++s.paths.clock) {
  journal.start = scope.start = ++s.paths.clock;
  scope.readItem = [this](Object &array, const Abstract &index) {
    return items.read(array, index);
  };
  scope.mayBeSkipped =
      s.paths.current || !test.isKnown() || (s.mode.round && s.mode.round->mayBeSkipped);
}

RoundTrial::Outcome RoundTrial::block(std::string reason, bool mayPass) {
  obstacle = {std::move(reason), mayPass};
  return Outcome::Blocked;
}

/// The variables that the source assigns to. That spares a try, in which the counter would be
/// known.
void RoundTrial::guessCarried() {
  op.walk([&](ir::WriteOp write) {
    if (op->isAncestor(write.getVar().getDefiningOp()))
      return;
    Cell &cell = *frame.variables[write.getVar()];
    if (cell.value.kind == Abstract::Unset)
      cell.value = s.scalars.zeroOf(s.program.typeOf(write.getValue().getType()));
    if (isNumber(cell.value) || isTensor(cell.value))
      cells.try_emplace(&cell);
  });
}

std::optional<Obstacle> RoundTrial::run() {
  guessCarried();
  llvm::SaveAndRestore record(s.paths.journal, &journal);
  Outcome outcome = Outcome::Again;
  while (outcome == Outcome::Again) {
    outcome = tryOnce();
    s.paths.undo();
  }
  frame.current = op;
  if (outcome == Outcome::Done && s.mode.underContract && !s.mode.gradientDepth && !fitsInKernel())
    outcome = block("Fuse makes one kernel of all its rounds");
  if (outcome == Outcome::Done && fusesAcrossRounds()) {
    isBetterUnrolled = true;
    outcome = block("it is short, and its rounds fuse into one kernel");
  }
  return outcome == Outcome::Done ? std::nullopt : std::optional(obstacle);
}

RoundTrial::Outcome RoundTrial::tryOnce() {
  for (Object *array : scope.arrays) {
    if (!s.arrayItems.makeDense(*array))
      return block("it writes to an array that is differentiated, or that a branch has changed");
    cells.try_emplace(&array->items);
  }
  if (!objects.prepare())
    return block(rt::pendingError().message);
  // A round starts on a path of its own, which knows nothing of the branches around the loop.
  std::vector<std::unique_ptr<Fork>> forks = std::exchange(s.paths.forks, {});
  auto pureCalls = std::exchange(s.interpreter.pureCalls, {});
  checks = std::exchange(s.checking.checks, {});
  size_t loops = frame.loops.size();
  Outcome outcome = Outcome::Blocked;
  {
    llvm::SaveAndRestore enter(s.mode.round, &scope);
    llvm::SaveAndRestore path(s.paths.current, Value());
    llvm::SaveAndRestore gone(s.paths.gone);
    llvm::SaveAndRestore jumps(s.paths.jumps);
    llvm::SaveAndRestore returns(frame.returns, Exit());
    llvm::SaveAndRestore place(s.dag.origin);
    putStandIns();
    outcome = follow();
  }
  frame.loops.resize(loops);
  std::swap(s.checking.checks, checks);
  s.interpreter.pureCalls = std::move(pureCalls);
  s.paths.forks = std::move(forks);
  return outcome;
}

void RoundTrial::putStandIns() {
  round.emplace(s.dag);
  tensors.emplace(s, *round, op);
  scope.stored.clear();
  // A tensor starts from what its memory holds before the loop.
  for (Cell *cell : cells.keys())
    if (isTensor(cell->value))
      tensors->add(*cell);
  for (auto &[cell, standIn] : cells) {
    if (isTensor(cell->value))
      continue;
    standIn = round->carry(s.scalars.nodeOf(cell->value));
    s.paths.write(*cell, Abstract::data(standIn));
  }
  if (counter)
    counter->assume(s, cells.lookup(counter->cell));
  bool isCounted = counter && counter->rounds;
  items.begin(*round, isCounted ? &*counter : nullptr,
              isCounted ? cells.lookup(counter->cell) : Value());
  objects.begin();
  s.paths.write(frame.result, Abstract());
  ++s.paths.heapVersion;
  tensors->begin();
}

RoundTrial::Outcome RoundTrial::follow() {
  size_t arraysBefore = scope.arrays.size();
  size_t comparisons = s.heap.comparisons;
  size_t stepsBefore = s.budget.ownSteps;
  s.scalars.unpinned = nullptr;
  Loop exits;
  frame.loops.push_back(&exits);
  Result next = s.interpreter.runRound(op, exits) ? s.interpreter.runTest(op) : std::nullopt;
  if (!next)
    return explainFailure(arraysBefore);
  ownSteps = s.budget.ownSteps - stepsBefore;
  bool isCounted = !counter || counter->isConfirmed(s, cells.lookup(counter->cell));
  bool hasExits =
      exits.breaks.waiting || frame.returns.waiting || (counter && !counter->isWholeTest);
  canEnd = exits.breaks.waiting || (!s.paths.gone && *next != Abstract::constant(1, DType::Bool));
  again = s.paths.onThisPath(s.scalars.nodeOf(*next));
  s.joins.arrive(exits.breaks);
  Value returns;
  resultHolder = nullptr;
  if (Fork *returning = frame.returns.waiting) {
    returns = returning->condition ? returning->condition : s.dag.truth(true);
    auto saved = returning->saved.find(&frame.result);
    resultHolder = objects.holderOf(
        saved == returning->saved.end() ? frame.result.value : saved->second, *returning);
  }
  s.joins.arrive(frame.returns);
  if (std::optional<Obstacle> found = objects.end())
    return block(found->reason, found->mayPass);

  Outcome outcome = findNewCells();
  if (outcome == Outcome::Done && scope.arrays.size() != arraysBefore)
    outcome = Outcome::Again;
  if (outcome != Outcome::Blocked && !isCounted) {
    counter.reset();
    outcome = Outcome::Again;
  }
  if (outcome == Outcome::Done && !(tensors->empty() && objects.empty()) &&
      s.heap.comparisons != comparisons)
    return block("it compares references");
  if (outcome == Outcome::Done && s.mode.underContract && s.mode.gradientDepth)
    outcome = countRounds(hasExits);
  if (outcome != Outcome::Done || items.needsAnotherTry())
    return outcome == Outcome::Done ? Outcome::Again : outcome;
  if (std::optional<Obstacle> found = items.end(!hasExits && test.isKnown()))
    return block(found->reason);
  return carryOn(returns);
}

RoundTrial::Outcome RoundTrial::explainFailure(size_t arraysBefore) {
  const rt::Error &error = rt::pendingError();
  bool isOutOfRoom = error.code == ErrorCode::Limit || error.code == ErrorCode::StackOverflow;
  if (!s.request.missingStatics && isOutOfRoom && test.isKnown() && !s.mode.blamedLoop)
    s.mode.blamedLoop = op;
  failed = s.request.missingStatics || isOutOfRoom || error.code == ErrorCode::Interrupted;
  if (failed)
    return Outcome::Blocked;
  s.interpreter.unwinding = false;
  if (scope.arrays.size() != arraysBefore)
    return Outcome::Again;
  std::string where =
      error.trace.empty() ? "" : " (line " + std::to_string(error.trace[0].line) + ")";
  if (std::exchange(s.scalars.unpinned, nullptr))
    return block(s.scalars.unpinnedUse + " may change from round to round" + where);
  return block(error.message + where, error.code != ErrorCode::UnsupportedBody);
}

RoundTrial::Outcome RoundTrial::findNewCells() {
  Outcome outcome = Outcome::Done;
  for (const auto &[cell, before] : journal.before) {
    if (cell == &frame.result || cells.contains(cell) || objects.holds(*cell) ||
        cell->value == before.value)
      continue;
    // An inner loop has made an array dense, and has put it on the list.
    if (before.value.kind == Abstract::Unset && isNumber(cell->value))
      continue;
    if (cell->isStamps)
      return block("it writes to a tensor that a @NoGrad function has handed out");
    if (objects.add(*cell, before.value)) {
      outcome = Outcome::Again;
      continue;
    }
    if (isNumber(before.value) ? !isNumber(cell->value)
                               : !isTensor(before.value) || !isTensor(cell->value))
      return block("a variable or a field refers to another object in each round",
                   !before.value.object);
    cells.try_emplace(cell);
    outcome = Outcome::Again;
  }
  return outcome;
}

/// A gradient adds up its parts in an order that depends on whether a loop has unrolled. So under
/// `Fuse` that is decided as elsewhere, and the loop is unrolled later. Its end must be a constant.
RoundTrial::Outcome RoundTrial::countRounds(bool hasExits) {
  if (hasExits || !counter || !counter->rounds || !s.checking.checks.empty())
    return block("Fuse makes one kernel of all its rounds");
  Value done = round->carry(s.dag.index(0));
  Value more = s.dag.map(MapKind::Add, {done, s.dag.index(1)});
  round->carryOn(done, more);
  again = s.dag.map(MapKind::Lt, {more, s.dag.index(s.scalars.pin(*counter->rounds, "").value())});
  return Outcome::Done;
}

RoundTrial::Outcome RoundTrial::carryOn(Value returns) {
  for (auto [cell, standIn] : cells) {
    if (standIn && !isNumber(cell->value))
      return block("a variable or a field refers to another object in each round");
    if (standIn)
      round->carryOn(standIn, s.scalars.nodeOf(cell->value));
  }
  auto carryOut = [&](Value last) {
    Value standIn = round->carry(s.dag.zeros(ir::shapeOf(last), ir::elementOf(last)));
    round->carryOn(standIn, last);
    return standIn;
  };
  hasReturned = returns ? carryOut(returns) : Value();
  result = frame.result.value;
  if (isNumber(result))
    result = Abstract::data(carryOut(s.scalars.nodeOf(result)));
  else if (isTensor(result))
    tensors->addResult(frame.result);
  else if (!resultHolder && (result.kind == Abstract::Conflict || objects.standsIn(result.object) ||
                             (result.object && result.object->birth > scope.start)))
    return block("it returns an object that it has made");
  auto stored = llvm::map_to_vector(scope.stored, [](const auto &item) { return item.tensor; });
  if (std::optional<Obstacle> found = tensors->end(stored))
    return block(found->reason, found->mayPass);

  again = s.dag.map(MapKind::And, {again, s.checking.allPass()});
  for (Check &check : s.checking.checks) {
    check.allPass = nullptr;
    check.condition = carryOut(check.condition);
    for (Value &value : check.values)
      value = carryOut(value);
  }
  // A loop that nothing ends must run, although nothing can use what it gives.
  if (!canEnd && !returns)
    s.checking.checks.push_back({carryOut(s.dag.truth(true)),
                                 ErrorCode::Internal,
                                 {"an endless loop has ended"},
                                 {},
                                 {},
                                 s.callStack.traceOf(s.callStack.calls())});
  return Outcome::Done;
}

/// Whether each element can run the loop on its own, and is sure to end.
bool RoundTrial::fitsInKernel() const {
  return counter && counter->rounds && !s.mode.batchStart &&
         llvm::all_of(round->bodyOf(again), iteratesByElement);
}

/// Whether the rounds are a few elementwise steps on large tensors. Rolled, each would pass over
/// memory.
bool RoundTrial::fusesAcrossRounds() {
  constexpr int64_t mostSteps = 512;
  constexpr int64_t smallestTensor = 1024;
  // Under Vmap a scalar is a tensor too; but a gradient must not depend on what is around it.
  bool isLarge = tensors->largest() >= smallestTensor ||
                 ((s.mode.batchStart || s.mode.underContract) && !s.mode.gradientDepth);
  auto isElementwise = [](Operation *node) {
    return isa<ir::MapOp, ir::BroadcastOp, ir::ReshapeOp, ir::VariableOp, ir::DetachOp,
               ir::SlopeOp>(node) ||
           (isa<ir::SliceOp>(node) && ir::sizeOf(node->getResult(0)) == 1);
  };
  if (!test.isKnown() || !counter || !counter->rounds || !isLarge ||
      !llvm::all_of(round->bodyOf(again), isElementwise))
    return false;
  Abstract most =
      Abstract::constant(mostSteps / std::max<int64_t>(static_cast<int64_t>(ownSteps), 1));
  return s.scalars.pin(s.ranges.apply(MapKind::Le, *counter->rounds, most), "") == 1;
}

bool RoundTrial::commit() {
  for (Object *array : scope.arrays) {
    s.arrayItems.makeDense(*array);
    if (s.mode.round && array->birth < s.mode.round->start)
      s.mode.round->arrays.insert(array);
  }
  Value enter = s.paths.onThisPath(test.isKnown() ? s.dag.truth(true) : test.node);
  // After a fault the values mean nothing, and a loop on them might never end.
  enter = s.dag.map(MapKind::And, {enter, s.checking.allPass()});
  if (s.mode.underContract)
    enter = s.dag.truth(true);
  if (!frame.inLibrary)
    s.dag.origin = s.callStack.placeOf(op.getLoc());
  ir::RepeatOp loop = round->close(enter, again);
  for (Check &check : checks) {
    check.condition = round->resultOf(check.condition);
    for (Value &value : check.values)
      value = round->resultOf(value);
    s.checking.checks.push_back(std::move(check));
  }
  return commitCells(loop);
}

bool RoundTrial::commitCells(ir::RepeatOp loop) {
  bool hidesResults = !objects.empty();
  for (auto [cell, standIn] : cells) {
    hidesResults =
        hidesResults || (isTensor(cell->value) && cell->value.object->storage->root->source);
    Value last = standIn ? round->resultOf(standIn) : Value();
    if (!last || last.getDefiningOp() != loop.getOperation() || !loop)
      continue;
    // On the other paths the loop has no rounds, unless it is to be unrolled.
    if (s.mode.underContract)
      s.paths.write(*cell, Abstract::data(last));
    else
      s.paths.writeForAll(*cell, Abstract::data(last));
    hidesResults = hidesResults || (ir::elementOf(last).isInteger() && !cell->isStorage &&
                                    !(counter && counter->cell == cell));
  }
  ++s.paths.heapVersion;
  if (loop && (test.isKnown() || (counter && counter->rounds))) {
    s.loops.sources[loop] = op;
    s.loops.records[op].hidesResults |= hidesResults;
  }
  auto values = tensors->finish(test.isKnown());
  if (!values)
    return false;
  Abstract returned = result.node ? Abstract::data(round->resultOf(result.node)) : result;
  for (auto [cell, value] : *values) {
    if (cell == &frame.result)
      returned = value;
    else
      s.paths.write(*cell, value);
  }

  items.finish(*tensors);
  objects.finish(test.isKnown());
  if (resultHolder)
    returned = resultHolder->value;

  auto setResult = [&] { s.paths.write(frame.result, returned); };
  bool mayGoOn = canEnd || !test.isKnown();
  if (hasReturned && mayGoOn) {
    s.interpreter.leaveIf(round->resultOf(hasReturned), frame.returns, setResult);
  } else if (hasReturned) {
    setResult();
    s.joins.leave(frame.returns);
  } else if (!mayGoOn) {
    s.paths.gone = true;
  }
  return true;
}

} // namespace oblea::specializer
