// Calls of transformed functions. Grad and Autocast have files of their own.
#include "passes/specialize/Calls.h"

#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

using ir::TransformKind;

static Result withoutGradient(Specializer &s, Operation *target, Arguments arguments) {
  NoGradScope scope{{++s.paths.clock, s.mode.gradientDepth}};
  llvm::SaveAndRestore enter(s.mode.noGrad, &scope);
  llvm::SaveAndRestore pause(s.mode.differentiating, false);
  Result result = s.interpreter.call(target, arguments);
  if (!result || s.paths.gone)
    return result;
  result = s.stops.stop(*result);
  for (size_t next = 0; result && next < scope.escaped.size(); ++next)
    if (!s.budget.checkLimits() || !s.stops.detachInPlace(*scope.escaped[next]))
      return std::nullopt;
  return result;
}

/// Runs the function once, on the items at an unknown position. That stands for all positions if it
/// has no effects and gives scalars; if not, everything is put back, and the caller unrolls.
static Object *tryBatch(Specializer &s, Operation *target, Arguments bound,
                        ArrayRef<Object *> arrays, const TypeInfo &result) {
  int64_t count = arrays[0]->count;
  if (count < 2 ||
      llvm::any_of(arrays, [](Object *array) { return array->type->item->isReference(); }))
    return nullptr;
  size_t firstCheck = s.checking.checks.size();
  size_t outerForks = s.paths.forks.size();
  Fork *before = s.paths.fork(s.paths.current);
  uint64_t start = before->birth;
  llvm::SaveAndRestore trial(s.mode.batchStart, start);
  Value position = s.dag.variable(s.dag.index(0));
  SmallVector<Abstract> row(bound);
  for (Object *array : arrays)
    row.push_back(Abstract::data(
        s.dag.reshape(s.dag.slice(s.arrayItems.itemsOf(*array), 0, position, 1), {})));
  Result value = s.interpreter.call(target, row);

  SmallVector<Value> values;
  Object *object = value ? value->object : nullptr;
  bool flat = value && !s.paths.gone && before->saved.empty() &&
              (value->kind < Abstract::Reference ||
               (object && object->type == result.item && object->is(TypeInfo::Instance) &&
                object->birth > start && object->count > 0));
  for (int64_t i = 0; flat && i < (object ? object->count : 1); ++i) {
    const Abstract &part = object ? s.heap.cellAt(*object, i).value : *value;
    flat = part.kind < Abstract::Reference;
    values.push_back(s.scalars.nodeOf(part));
  }
  if (!flat) {
    // Running out of room would only happen again.
    s.interpreter.unwinding =
        !value &&
        llvm::is_contained({ErrorCode::Limit, ErrorCode::Interrupted, ErrorCode::StackOverflow},
                           rt::pendingError().code) &&
        s.interpreter.unwinding;
    s.paths.forks.resize(outerForks + 1);
    s.paths.switchTo(before);
    s.checking.checks.resize(firstCheck);
    s.interpreter.pureCalls.clear();
    return nullptr;
  }
  s.paths.take(before);

  size_t fields = values.size();
  for (const Check &check : llvm::drop_begin(s.checking.checks, firstCheck)) {
    values.push_back(check.condition);
    values.append(check.values);
  }
  Value positions = s.dag.iota({count});
  SmallVector<Value> columns(s.dag.batch(position, positions, values));
  // Each check reports the first item that fails it.
  for (Value *next = columns.begin() + fields;
       Check &check : llvm::drop_begin(s.checking.checks, firstCheck)) {
    Value first = s.dag.reduceToScalar(ir::ReduceKind::Min,
                                       s.dag.select(*next, positions, s.dag.index(count - 1)));
    auto atFirst = [&] { return s.dag.reshape(s.dag.slice(*next++, 0, first, 1), {}); };
    check.condition = atFirst();
    check.allPass = nullptr;
    std::ranges::generate(check.values, atFirst);
  }
  Object *batch = s.heap.newObject(result, count);
  batch->columns.assign(columns.begin(), columns.begin() + fields);
  return batch;
}

static Result vectorize(Specializer &s, ir::TransformOp op, Operation *target,
                        Arguments arguments) {
  Arguments bound = arguments.take_front(op.getBound());
  SmallVector<Object *> arrays;
  for (const Abstract &argument : arguments.drop_front(bound.size())) {
    if (!arrays.emplace_back(s.heap.deref(argument)))
      return std::nullopt;
    if (arrays.back()->count != arrays[0]->count)
      return fault(ErrorCode::Shape, "Vmap needs arrays of one length, not " +
                                         Twine(arrays[0]->count) + " and " +
                                         Twine(arrays.back()->count));
  }
  const TypeInfo &type = s.program.typeOf(op.getType().getResult(0));
  if (Object *batch = tryBatch(s, target, bound, arrays, type))
    return Abstract::reference(batch);
  if (s.request.missingStatics || s.interpreter.unwinding)
    return std::nullopt;
  SmallVector<Abstract> results;
  for (int64_t i = 0; i < arrays[0]->count && !s.paths.gone; ++i) {
    SmallVector<Abstract> row(bound);
    for (Object *array : arrays)
      row.push_back(s.heap.cellAt(*array, i).value);
    Result result = s.interpreter.call(target, row);
    if (!result)
      return std::nullopt;
    results.push_back(*result);
  }
  return Abstract::reference(s.heap.newFilled(type, results));
}

Result transform(Specializer &s, ir::TransformOp op, Arguments arguments) {
  Operation *target = s.program.symbols().lookup(op.getTargetAttr().getAttr());
  switch (op.getKind()) {
  case TransformKind::Jit:
    return s.interpreter.call(target, arguments);
  case TransformKind::Fuse: {
    llvm::SaveAndRestore promise(s.mode.fuseStart, ++s.paths.clock);
    return s.interpreter.call(target, arguments);
  }
  case TransformKind::Eager: {
    if (std::optional<Refusal> refusal =
            s.mode.fuseStart ? s.fusibility.ofOperation(op) : std::nullopt)
      return refuse(*refusal);
    // An operation's result is a tensor of its own, whatever the library made it from.
    uint64_t start = s.paths.clock;
    Result result = callOperation(s, op, target, arguments);
    if (!result || s.paths.gone || result->kind < Abstract::Reference)
      return result;
    if (Object *open = result->object; open && open->isOpen())
      return s.lengths.wrap(*s.heap.newTensor(s.memory.read(open->whole())).object, open->lengths,
                            open->openedAt);
    if (Object *own = result->object; own && own->birth > start && !own->standsInFor &&
                                      !own->parent && own->storage->choices.empty())
      return result;
    Value contents = s.memory.read(*result);
    return contents ? Result(s.heap.newTensor(contents)) : std::nullopt;
  }
  case TransformKind::NoGrad:
    return s.mode.gradientDepth ? withoutGradient(s, target, arguments)
                                : s.interpreter.call(target, arguments);
  case TransformKind::Autocast:
    return autocast(s, op, target, arguments);
  case TransformKind::Vmap:
    return vectorize(s, op, target, arguments);
  case TransformKind::Grad:
  case TransformKind::GradAll:
  case TransformKind::Unreached:
    return differentiate(s, op, arguments);
  }
}

} // namespace oblea::specializer
