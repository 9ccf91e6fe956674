// `Tree.isRowwise`. The function is tried on two numbers of rows, and everything is put back.
#include "passes/specialize/Calls.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Rows.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

namespace {

struct Trial {
  SmallVector<Value> inputs;
  /// Null if the function failed.
  Value result;
  std::vector<Abstract> writes;
};

} // namespace

static std::optional<Trial> tryOnRows(Specializer &s, Arguments arguments, int64_t rows) {
  Trial trial;
  for (const Abstract &argument : arguments.drop_front()) {
    Object &tensor = *s.heap.deref(argument);
    trial.inputs.push_back(s.dag.variable(
        s.dag.zeros(withExtent(tensor.shape(), 0, rows), s.scalars.typeOf(tensor.type->dtype))));
  }
  size_t firstCheck = s.checking.checks.size();
  size_t outerForks = s.paths.forks.size();
  Fork *before = s.paths.fork(s.paths.current);
  llvm::SaveAndRestore inTrial(s.mode.batchStart, before->birth);
  Result value =
      s.interpreter.dispatch(ir::applySelector, {arguments[0], s.heap.newTensor(trial.inputs[0]),
                                                 s.heap.newTensor(trial.inputs[1])});
  if (!value && (s.request.missingStatics || rt::pendingError().code == ErrorCode::Interrupted))
    return std::nullopt;
  trial.result = value && !s.paths.gone ? s.memory.read(*value) : Value();
  for (Cell *cell : before->saved.keys())
    trial.writes.push_back(cell->value);
  s.interpreter.unwinding = false;
  s.paths.forks.resize(outerForks + 1);
  s.paths.switchTo(before);
  s.checking.checks.resize(firstCheck);
  s.interpreter.pureCalls.clear();
  return trial;
}

Result isRowwise(Specializer &s, Arguments arguments) {
  if (!llvm::all_of(arguments, [&](const Abstract &argument) { return s.heap.deref(argument); }))
    return std::nullopt;
  ArrayRef<int64_t> first = s.heap.deref(arguments[1])->shape();
  ArrayRef<int64_t> second = s.heap.deref(arguments[2])->shape();
  if (first.empty() || second.empty() || first[0] != second[0])
    return fault(ErrorCode::Shape, "shapes " + rt::toString(dims(first)) + " and " +
                                       rt::toString(dims(second)) + " do not have the same rows");
  std::optional<Trial> given = tryOnRows(s, arguments, first[0]);
  std::optional<Trial> other =
      given ? tryOnRows(s, arguments, first[0] == 2 ? 3 : 2) : std::nullopt;
  if (!other)
    return std::nullopt;
  auto dependents = [&](Value node) { return nodesBetween(s.dag, given->inputs, node, {}); };
  // What it keeps of a batch, such as a running mean, would take in all the rows.
  auto keepsNothing = [&](const Abstract &value) {
    return value.kind < Abstract::Reference &&
           (!value.node || (!llvm::is_contained(given->inputs, value.node) &&
                            dependents(value.node).size() == given->inputs.size()));
  };
  // A function that takes only one number of rows cannot depend on it.
  bool ignoresCount = !other->result || (given->result && given->writes == other->writes &&
                                         differOnlyInShapes(given->result, other->result));
  return Abstract::constant(
      given->result && ignoresCount && llvm::all_of(given->writes, keepsNothing) &&
          keepsRowsApart(given->inputs, dependents(given->result), given->result),
      DType::Bool);
}

} // namespace oblea::specializer
