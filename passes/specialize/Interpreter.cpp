#include "passes/specialize/Calls.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

/// The faults that the program itself can cause, and that an untaken arm must not.
static bool isMaskable(ErrorCode code) {
  return llvm::is_contained({ErrorCode::Shape, ErrorCode::Index, ErrorCode::Arithmetic,
                             ErrorCode::Null, ErrorCode::Assert, ErrorCode::Data, ErrorCode::Type},
                            code);
}

static int64_t identityOf(Value node) { return std::bit_cast<int64_t>(node.getAsOpaquePointer()); }

Result Interpreter::call(Operation *callee, Arguments arguments) {
  if (!rt::checkStack())
    return std::nullopt;
  if (auto function = dyn_cast<ir::FuncOp>(callee))
    return callFunction(function, arguments);
  return transform(s, cast<ir::TransformOp>(callee), arguments);
}

Result Interpreter::callFunction(ir::FuncOp function, Arguments arguments) {
  // A call on scalars and tensor values alone can be remembered, if it turns out to have no effect.
  bool repeatable = !function.getLibrary();
  std::vector<int64_t> key;
  for (const Abstract &argument : arguments) {
    Object *tensor =
        argument.object && argument.object->is(TypeInfo::Tensor) ? s.heap.deref(argument) : nullptr;
    repeatable = repeatable && argument.kind != Abstract::Conflict &&
                 (!tensor || (tensor->storage->choices.empty() && tensor->variants.empty() &&
                              !tensor->isOpen()));
    if (!repeatable)
      break;
    key.insert(key.end(), {argument.kind, argument.slot, argument.bits,
                           identityOf(tensor ? s.memory.read(*tensor) : argument.node),
                           tensor ? int64_t{tensor->layout.isRowMajor()}
                                  : std::bit_cast<int64_t>(argument.object)});
    // The strides decide whether a reshape copies.
    if (tensor && !tensor->layout.isRowMajor())
      llvm::append_range(key, tensor->layout.strides());
  }
  if (!repeatable)
    return interpret(function, arguments);
  key.insert(key.end(),
             {std::bit_cast<int64_t>(function.getOperation()), identityOf(s.paths.current),
              s.mode.gradientDepth * 2 + s.mode.differentiating, s.mode.orders,
              s.mode.noGrad ? s.mode.noGrad->stop.depth : 0, s.mode.fuseStart != 0,
              s.mode.casting ? static_cast<int64_t>(s.mode.casting->identity) : 0});
  bool readsObjects = llvm::any_of(arguments, [](const Abstract &argument) {
    return argument.object && !argument.object->is(TypeInfo::Tensor);
  });
  if (auto known = pureCalls.find(key);
      known != pureCalls.end() && known->second.isCurrent(s.paths.heapVersion)) {
    s.statics.staticsUses += known->second.heapVersion.has_value();
    return known->second.tensor ? s.heap.newTensor(known->second.tensor) : known->second.scalar;
  }

  uint64_t start = ++s.paths.clock;
  uint64_t outerWrite = std::exchange(s.paths.oldestWrite, start);
  size_t staticsBefore = s.statics.staticsUses;
  size_t comparisonsBefore = s.heap.comparisons;
  Result result = interpret(function, arguments);
  bool pure = result && !s.paths.gone && s.paths.oldestWrite >= start &&
              s.heap.comparisons == comparisonsBefore;
  s.paths.oldestWrite = std::min(s.paths.oldestWrite, outerWrite);
  Object *object = pure ? result->object : nullptr;
  bool freshTensor = object && object->is(TypeInfo::Tensor) && object->birth >= start &&
                     !object->parent && object->storage->choices.empty() &&
                     !object->storage->sealedBy;
  if (pure && (freshTensor ||
               (result->kind != Abstract::Reference && result->kind != Abstract::Conflict))) {
    s.budget.bytes += sizeof(PureCall) + key.size() * sizeof(int64_t) + 2 * entryOverhead;
    pureCalls[key] = {*result, freshTensor ? s.memory.read(*object) : Value(),
                      readsObjects || s.statics.staticsUses != staticsBefore
                          ? std::optional(s.paths.heapVersion)
                          : std::nullopt};
  }
  return result;
}

Result Interpreter::interpret(ir::FuncOp function, Arguments arguments) {
  Frame callee{.caller = s.callStack.frame,
               .inLibrary = function.getLibrary(),
               .depth = s.callStack.frame ? s.callStack.frame->depth + 1 : 0,
               .result = {.birth = ++s.paths.clock}};
  if (callee.depth > mostNestedCalls)
    return fault(ErrorCode::Limit,
                 "calls nest more than " + Twine(mostNestedCalls) +
                     " deep in a transformed function" +
                     (s.paths.current ? "; both arms of a branch on data are followed, so "
                                        "bound the recursion by an integer"
                                      : ""));
  llvm::SaveAndRestore enter(s.callStack.frame, &callee);
  llvm::SaveAndRestore place(s.dag.origin);
  llvm::SaveAndRestore outerJumps(s.paths.jumps);
  Value entry = s.paths.current;
  for (auto [parameter, argument] : llvm::zip(function.getBody()->getArguments(), arguments))
    callee.values[parameter] = argument;
  if (!runBlock(function.getRegion()))
    return std::nullopt;
  s.joins.arrive(callee.returns);
  s.paths.current = entry;
  return callee.result.value;
}

Result Interpreter::dispatch(StringRef selector, Arguments arguments) {
  Object *model = s.heap.modelOf(arguments[0]);
  Object *receiver = model ? model : s.heap.deref(arguments[0]);
  if (!receiver)
    return std::nullopt;
  auto of = cast<ir::ClassOp>(static_cast<Operation *>(const_cast<void *>(receiver->type->origin)));
  return call(s.program.symbols().lookup(
                  of.getMethods().getAs<mlir::FlatSymbolRefAttr>(selector).getAttr()),
              arguments);
}

bool Interpreter::runBlock(mlir::Region &region) {
  for (Operation &op : region.front()) {
    if (s.paths.gone)
      break;
    s.callStack.frame->current = &op;
    if (!s.callStack.frame->inLibrary) {
      s.dag.origin = s.callStack.placeOf(op.getLoc());
      if (s.mode.recomputing)
        s.dag.origin = s.dag.origin.with(ir::recomputeName, s.mode.recomputing);
      ++s.budget.ownSteps;
    }
    if (runOp(&op))
      continue;
    if (unwinding || s.request.missingStatics)
      return false;
    rt::Error &error = rt::pendingError();
    if (s.paths.current && isMaskable(error.code)) {
      s.checking.addCheck(s.dag.truth(true), error.code, Text{{error.message}});
      s.paths.gone = true;
      break;
    }
    error.trace.clear();
    for (Operation *site : s.callStack.calls())
      error.trace.push_back(ir::siteOf(site));
    unwinding = true;
    return false;
  }
  return true;
}

bool Interpreter::runOp(Operation *op) {
  if (!s.budget.checkLimits())
    return false;
  if (auto branch = dyn_cast<ir::IfOp>(op))
    return runIf(branch);
  if (auto loop = dyn_cast<ir::LoopOp>(op))
    return runLoop(loop);
  if (isa<ir::TryOp>(op))
    return rt::fail(ErrorCode::UnsupportedBody, "'try' cannot be part of a transformed function");
  if (auto scope = dyn_cast<ir::ScopeOp>(op))
    return runBlock(scope.getRegion());
  SmallVector<Abstract, 4> operands;
  for (Value operand : op->getOperands())
    operands.push_back(s.callStack.frame->values.lookup(operand));
  Result result = evaluate(op, operands);
  if (result && op->getNumResults())
    s.callStack.frame->values[op->getResult(0)] = *result;
  return result.has_value();
}

Result Interpreter::evaluate(Operation *node, Arguments operands) {
  auto jump = [&](Exit &exit) {
    s.joins.leave(exit);
    return Abstract();
  };
  return llvm::TypeSwitch<Operation *, Result>(node)
      .Case([&](ir::ConstantOp op) {
        mlir::Attribute value = op.getValueAttr();
        if (ir::isReference(op.getType()))
          return value ? s.texts.newText({{cast<mlir::StringAttr>(value).str()}})
                       : Abstract::reference(nullptr);
        DType type = ir::toDType(op.getType());
        return s.scalars.scalarOf(ir::toSlot(value), type);
      })
      .Case([&](ir::MapOp op) {
        return map(s, op.getKind(), operands, rt::scalarType(ir::toDType(op.getType())));
      })
      .Case([&](ir::VarOp op) {
        std::unique_ptr<Cell> &cell = s.callStack.frame->variables[op];
        if (!cell)
          cell = std::make_unique<Cell>();
        *cell = {.birth = ++s.paths.clock};
        return Abstract();
      })
      .Case([&](ir::ReadOp op) {
        const Abstract &value = s.callStack.frame->variables[op.getVar()]->value;
        return value.kind == Abstract::Unset ? s.scalars.zeroOf(s.program.typeOf(op.getType()))
                                             : value;
      })
      .Case([&](ir::WriteOp op) {
        Cell &cell = *s.callStack.frame->variables[op.getVar()];
        // A path that is set aside must see the zero that the variable started with.
        if (cell.value.kind == Abstract::Unset && !s.paths.forks.empty() &&
            s.paths.forks.back()->birth > cell.birth)
          cell.value = s.scalars.zeroOf(s.program.typeOf(op.getValue().getType()));
        s.paths.write(cell, operands[1]);
        return Abstract();
      })
      .Case([&](ir::CallOp op) {
        return call(s.program.symbols().lookup(op.getCalleeAttr().getAttr()), operands);
      })
      .Case([&](ir::DispatchOp op) { return dispatch(op.getSelector(), operands); })
      .Case([&](ir::BuiltinOp op) { return builtin(s, op, operands); })
      .Case([&](ir::ReturnOp) {
        if (!operands.empty())
          s.paths.write(s.callStack.frame->result, operands[0]);
        return jump(s.callStack.frame->returns);
      })
      .Case([&](ir::BreakOp) { return jump(s.callStack.frame->loops.back()->breaks); })
      .Case([&](ir::ContinueOp) { return jump(s.callStack.frame->loops.back()->continues); })
      .Case([&](ir::ConditionOp) { return Abstract(); })
      .Default([&](Operation *op) { return evaluateObjectOp(op, operands); });
}

Result Interpreter::evaluateObjectOp(Operation *node, Arguments operands) {
  if (auto op = dyn_cast<ir::StaticsOp>(node))
    return s.statics.useStatics(op);
  if (auto op = dyn_cast<ir::NewOp>(node)) {
    const TypeInfo &type =
        s.program.typeOf(s.program.symbols().lookup<ir::ClassOp>(op.getOfAttr().getAttr()));
    return Abstract::reference(s.heap.newFilled(type, operands));
  }
  if (auto op = dyn_cast<ir::NewArrayOp>(node))
    return s.arrayItems.newArray(op, operands[0]);
  if (auto op = dyn_cast<ir::RetypeOp>(node); op && !op.getNonNull())
    return operands[0];
  if (isa<ir::SameOp>(node) && llvm::is_contained(operands, Abstract::reference(nullptr)) &&
      llvm::any_of(operands, [&](const Abstract &side) { return s.heap.modelOf(side); }))
    return Abstract::constant(0, DType::Bool);
  if (isa<ir::SameOp>(node) &&
      llvm::all_of(operands, [&](const Abstract &side) { return s.heap.modelOf(side); })) {
    ++s.heap.comparisons;
    return s.scalars.scalarOf(s.choices.areSame(operands[0], operands[1]));
  }
  if (isa<ir::SameOp>(node)) {
    SmallVector<Object *, 2> sides;
    for (const Abstract &side : operands) {
      bool isNull = side.kind == Abstract::Reference && !side.object;
      Object *object = isNull ? nullptr : s.heap.deref(side);
      if (!object && !isNull)
        return std::nullopt;
      bool isNullTest = llvm::is_contained(operands, Abstract::reference(nullptr));
      if (!isNullTest && !s.heap.checkIdentity(*object, "this compares a tensor"))
        return std::nullopt;
      sides.push_back(object ? &object->whole().origin() : nullptr);
    }
    // Whether an argument is null does not depend on which tensor it is.
    s.heap.comparisons += sides[0] && sides[1];
    return Abstract::constant(sides[0] == sides[1], DType::Bool);
  }

  if (operands[0].kind != Abstract::Conflict || !s.heap.modelOf(operands[0])) {
    Object *object = s.heap.deref(operands[0]);
    return object ? access(node, *object, operands) : std::nullopt;
  }
  if (isa<ir::RetypeOp>(node))
    return operands[0];
  if (node->getNumResults() != 0)
    return s.choices.read(operands[0], [&](Object &side) { return access(node, side, operands); });
  // Each write is an arm of its own, so that a copy of the object keeps its own old value.
  for (auto [side, condition] : s.choices.sidesOf(operands[0])) {
    Value entry = s.paths.current;
    Fork *otherArm = s.paths.fork(s.paths.onThisPath(s.dag.negate(condition)));
    s.paths.current = s.paths.onThisPath(condition);
    if (!access(node, *side, operands))
      return std::nullopt;
    Fork *firstArm = s.paths.gone ? nullptr : s.paths.fork(s.paths.current);
    s.paths.switchTo(otherArm);
    if (firstArm)
      s.joins.join(firstArm, condition);
    s.paths.current = entry;
  }
  return Abstract();
}

Result Interpreter::access(Operation *node, Object &object, Arguments operands) {
  auto done = [](bool succeeded) { return succeeded ? Result(Abstract()) : std::nullopt; };
  return llvm::TypeSwitch<Operation *, Result>(node)
      .Case([&](ir::RetypeOp) { return operands[0]; })
      .Case([&](ir::GetOp op) {
        return s.heap.cellAt(object, static_cast<int64_t>(op.getField())).value;
      })
      .Case([&](ir::SetOp op) {
        Result value = s.stops.forWriteTo(object, operands[1]);
        return done(value && s.heap.store(object, static_cast<int64_t>(op.getField()), *value));
      })
      .Case([&](ir::CountOp) { return Abstract::constant(object.count); })
      .Case([&](ir::ItemOp) { return s.arrayItems.item(object, operands[1]); })
      .Case([&](ir::SetItemOp) {
        Result value = s.stops.forWriteTo(object, operands[2]);
        return done(value && s.arrayItems.setItem(object, operands[1], *value));
      });
}

} // namespace oblea::specializer
