#include "passes/specialize/Specializer.h"

#include "passes/specialize/Initializers.h"
#include "runtime/tensor/Tensor.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

using ir::MapKind;

static std::string adviceOn(ir::ClassOp of, mlir::SymbolTable &symbols) {
  return "use one of " +
         symbols.lookup<ir::FuncOp>(of.getInitializerAttr().getAttr()).getDisplay().str() +
         " before the call, so that they are initialized by then";
}

SmallVector<Object *> Statics::touchedFrom(ArrayRef<ir::ClassOp> classes) {
  rt::Signature reachable;
  for (ir::ClassOp of : classes)
    reachable.add(s.program.staticsOf(of).instance);
  reachable.finish(true);
  DenseSet<rt::Storage *> memories;
  for (rt::Object *object : reachable.objects())
    if (object->type->kind == TypeInfo::Tensor)
      memories.insert(static_cast<rt::Tensor *>(object)->storage);
  SmallVector<Object *> touched;
  for (Object *object : llvm::make_second_range(s.heap.adopted))
    if (object->storage ? memories.contains(static_cast<rt::Tensor *>(object->real)->storage)
                        : !object->is(TypeInfo::String) && reachable.numberOf(object->real) >= 0)
      touched.push_back(object);
  for (const FirstUse &use : firstUses)
    if (llvm::any_of(classes,
                     [&](ir::ClassOp of) { return &s.program.staticsOf(of) == use.statics; }))
      touched.push_back(use.holder);
  return touched;
}

static std::vector<Abstract> writesTo(ArrayRef<Object *> objects) {
  std::vector<Abstract> values;
  for (Object *object : objects) {
    if (object->storage && object->modified)
      values.push_back(object->storage->contents.value);
    if (object->isDense())
      values.push_back(object->items.value);
    for (const Cell &cell : llvm::make_second_range(object->cells))
      if (cell.written)
        values.push_back(cell.value);
    for (const Patch &patch : object->patches)
      values.push_back(patch.value);
  }
  return values;
}

Result Statics::useStatics(ir::StaticsOp op) {
  auto of = s.program.symbols().lookup<ir::ClassOp>(op.getOfAttr().getAttr());
  rt::Statics &fields = s.program.staticsOf(of);
  ++staticsUses;
  if (std::ranges::count(s.request.statics, &fields))
    return s.heap.adopt(fields.instance);

  auto use = std::ranges::find(firstUses, &fields, &FirstUse::statics);
  if (use != firstUses.end()) {
    bool isCertain =
        !use->condition || use->condition == s.paths.current || splatOf(use->condition);
    if (s.mode.round && use->condition && !splatOf(use->condition))
      return fault(ErrorCode::UnsupportedBody,
                   "it may be the first to use a class's static fields");
    if (!isCertain && use->inputs != writesTo(touchedFrom(use->others)))
      return fault(ErrorCode::UnsupportedBody,
                   "data decides which use of these static fields is the first, and what they "
                   "start from changes in between; " +
                       adviceOn(of, s.program.symbols()));
    for (auto inner = use; !isCertain && inner < firstUses.begin() + std::ptrdiff_t(use->end);
         ++inner)
      inner->condition = s.paths.current
                             ? s.dag.map(MapKind::Or, {inner->condition, s.paths.current})
                             : s.dag.truth(true);
    return Abstract::reference(use->holder);
  }

  if (!fields.instance && of.getInitializerAttr()) {
    InitializerFacts facts = examineInitializer(s.program, of);
    SmallVector<Object *> touched = touchedFrom(facts.otherClasses);
    bool mayBeUnused = (s.paths.current || (s.mode.round && s.mode.round->mayBeSkipped)) &&
                       (facts.hasEffects || !facts.otherClasses.empty());
    if (mayBeUnused || !writesTo(touched).empty() || (facts.mayWriteOthers && !touched.empty()))
      return initializeHere(of, facts.otherClasses);
  }
  s.request.missingStatics = &fields;
  return std::nullopt;
}

Result Statics::initializeHere(ir::ClassOp of, ArrayRef<ir::ClassOp> others) {
  if (s.mode.round)
    return fault(ErrorCode::UnsupportedBody, "it initializes a class's static fields");
  if (s.mode.batchStart)
    return fault(ErrorCode::UnsupportedBody, "items that initialize a class cannot run at once");
  rt::Statics &fields = s.program.staticsOf(of);
  s.scalars.pin(s.scalars.fetch({.opcode = rt::Opcode::Initialized,
                                 .type = DType::Bool,
                                 .immediate = std::bit_cast<int64_t>(&fields)},
                                0),
                "");
  size_t firstObject = s.heap.objects.size();
  size_t number = firstUses.size();
  size_t checksBefore = s.checking.checks.size();
  Object *holder = s.heap.newObject(*fields.type);
  firstUses.push_back({&fields, holder, {}, 0, llvm::to_vector(others)});

  llvm::SaveAndRestore<CastScope *> uncast(s.mode.casting, nullptr);
  llvm::SaveAndRestore undifferentiated(s.mode.differentiating, false);
  uint64_t outerWrite = std::exchange(s.paths.oldestWrite, holder->birth);
  Result done =
      s.interpreter.call(s.program.symbols().lookup(of.getInitializerAttr().getAttr()), {});
  bool hasEffects = s.paths.oldestWrite < holder->birth || s.checking.checks.size() > checksBefore;
  s.paths.oldestWrite = std::min(s.paths.oldestWrite, outerWrite);
  // What the calls around this one return may be no fresh tensor, although it is as young.
  ++s.heap.comparisons;
  if (done && !s.paths.gone && s.paths.current && hasEffects)
    done = fault(ErrorCode::UnsupportedBody,
                 "data decides whether these static fields are initialized, which has effects");
  // A string with data in it can serve as a message, but cannot be stored.
  for (const Cell &cell : llvm::make_second_range(holder->cells))
    if (Object *string = cell.value.object;
        done && string && string->is(TypeInfo::String) && !s.texts.pinText(string->text))
      done = std::nullopt;
  if (!done || s.paths.gone) {
    firstUses.resize(number);
    rt::Error &error = rt::pendingError();
    if (!done && !s.request.missingStatics &&
        llvm::is_contained({ErrorCode::UnsupportedBody, ErrorCode::NotFusible, ErrorCode::Limit},
                           error.code))
      error.message += "; " + adviceOn(of, s.program.symbols());
    return done;
  }
  firstUses[number].condition = s.paths.current ? s.paths.current : s.dag.truth(true);
  firstUses[number].end = firstUses.size();
  firstUses[number].inputs = writesTo(touchedFrom(others));
  // From here on they are like the static fields of any other class, which all paths can see.
  for (Object &object : llvm::drop_begin(s.heap.objects, firstObject)) {
    if (!object.storage)
      object.birth = 0;
    else if (!object.parent)
      object.storage->contents.birth = 0;
    for (Cell &cell : llvm::make_second_range(object.cells))
      cell.birth = 0;
  }
  return Abstract::reference(holder);
}

} // namespace oblea::specializer
