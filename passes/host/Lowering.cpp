#include "passes/host/Lowering.h"

#include "passes/host/Jam.h"
#include "passes/host/Ownership.h"
#include "passes/host/Sweep.h"
#include "passes/host/Truncation.h"
#include "passes/loops/ToLlvm.h"
#include "llvm/ADT/TypeSwitch.h"

namespace oblea::host {
namespace {

using ir::MapKind;

constexpr int64_t countOffset = sizeof(rt::Object);
constexpr int64_t itemsOffset = sizeof(rt::Array);
constexpr int64_t fieldOffset(uint64_t field) {
  return static_cast<int64_t>(sizeof(rt::Instance) + field * sizeof(rt::Slot));
}

bool isNeverNull(Value value) {
  auto retype = value.getDefiningOp<ir::RetypeOp>();
  return (retype && retype.getNonNull()) ||
         llvm::isa_and_present<ir::NewOp, ir::NewArrayOp, ir::StaticsOp>(value.getDefiningOp());
}

StringRef nullFailureOf(Operation *user) {
  if (isa<ir::GetOp, ir::SetOp>(user))
    return "rt.failNullHolder";
  return isa<ir::DispatchOp, ir::RetypeOp>(user) ? "rt.failNullReceiver" : "rt.failNullArray";
}

/// Spares the items of a long literal their checks.
bool isInBounds(Value array, Value index) {
  auto created = array.getDefiningOp<ir::NewArrayOp>();
  auto count = created ? created.getCount().getDefiningOp<ir::ConstantOp>() : nullptr;
  auto position = index.getDefiningOp<ir::ConstantOp>();
  return count && position && ir::toSlot(position.getValueAttr()) >= 0 &&
         ir::toSlot(position.getValueAttr()) < ir::toSlot(count.getValueAttr());
}

/// `types` are the language's, and `arguments` are lowered.
Value storeArguments(Frame &frame, mlir::TypeRange types, mlir::ValueRange arguments) {
  Value slots = frame.argumentSlots(arguments.size());
  for (auto [index, type, argument] : llvm::enumerate(types, arguments))
    frame.storeSlot(type, argument,
                    frame.offset(slots, static_cast<int64_t>(index * sizeof(rt::Slot))));
  return slots;
}

/// Calls a transform's plan, and returns whether that succeeded.
Value invoke(Frame &frame, ir::TransformOp transform, Value result, mlir::ValueRange arguments) {
  Value callable = frame.addressOf("callable." + transform.getSymName(),
                                   &frame.module.program.callableOf(transform));
  return frame.callRuntime(
      "rt.invoke", frame.i1,
      {result, storeArguments(frame, transform.getType().getInputs(), arguments), callable});
}

class Lowering {
public:
  Lowering(HostModule &module, ir::FuncOp source, Heat heat)
      : module(module), program(module.program), source(source),
        function(module.definitionOf(source)), frame(module, function), ownership(source),
        hot(heat == Heat::Hot) {}

  LogicalResult run() {
    mlir::Block &body = *source.getBody();
    for (auto [param, argument] :
         llvm::zip(body.getArguments(), function.getArguments().take_back(body.getNumArguments())))
      values[param] = argument;
    if (callsHostCode()) {
      frame.blame(nullptr);
      frame.checkStack();
      frame.pollInterrupt();
    }
    if (lowerBlock(body))
      succeed();
    frame.finish();
    return success(complete);
  }

private:
  struct Loop {
    Frame::Slot base;
    mlir::Block *step;
    mlir::Block *exit;
    Value condition;
  };

  bool callsHostCode() {
    auto stopAtCall = [](Operation *op) {
      return isa<ir::CallOp, ir::DispatchOp, ir::StaticsOp>(op) ? mlir::WalkResult::interrupt()
                                                                : mlir::WalkResult::advance();
    };
    return source.walk(stopAtCall).wasInterrupted();
  }

  void succeed() {
    frame.emit<LLVM::ReturnOp>(frame.emit<LLVM::ConstantOp>(frame.i1, 1).getResult());
  }

  /// Returns whether control reaches the block's end.
  bool lowerBlock(mlir::Block &block) {
    Frame::Slot outerBase = std::exchange(base, frame.top());
    bool reachesEnd = true;
    for (Operation &op : block) {
      frame.limitBlockLength();
      lowerOp(op);
      reachesEnd =
          !isa<ir::ReturnOp, ir::BreakOp, ir::ContinueOp>(op) && !std::exchange(left, false);
      if (!reachesEnd)
        break;
      for (Value value : releases.lookup(&op))
        if (auto slot = slots.find(value); slot != slots.end()) {
          frame.callRuntime("rt.releaseAll", {}, {frame.addressOf(slot->second), frame.integer(1)});
          frame.vacate(slot->second);
        }
    }
    if (reachesEnd)
      frame.releaseFrom(base);
    frame.vacateFrom(std::exchange(base, outerBase));
    return reachesEnd;
  }

  void lowerOp(Operation &op) {
    llvm::TypeSwitch<Operation *>(&op)
        .Case<ir::ConstantOp, ir::MapOp, ir::CallOp, ir::DispatchOp, ir::BuiltinOp, ir::ReturnOp,
              ir::VarOp, ir::ReadOp, ir::WriteOp, ir::ScopeOp, ir::IfOp, ir::TryOp, ir::LoopOp,
              ir::ConditionOp, ir::BreakOp, ir::ContinueOp, ir::NewOp, ir::StaticsOp, ir::GetOp,
              ir::SetOp, ir::RetypeOp, ir::SameOp, ir::NewArrayOp, ir::CountOp, ir::ItemOp,
              ir::SetItemOp>([&](auto typed) { lower(typed); })
        .Default([&](Operation *) { refuse(op.getName().getStringRef() + " is no host op"); });
  }

  void refuse(const Twine &why) { complete = rt::fail(rt::ErrorCode::Internal, why.str()); }

  // Values and their counts.

  Value lowered(Value value) const { return values.lookup(value); }
  SmallVector<Value> lowered(mlir::OperandRange range) const {
    return llvm::map_to_vector(range, [&](Value value) { return lowered(value); });
  }

  /// `value` is a scalar, a borrowed reference, or one whose count the frame takes over.
  void define(Value result, Value value) {
    values[result] = value;
    if (Operation *end = ownership.releasePoint(result)) {
      frame.store(value, frame.addressOf(slots[result] = frame.acquire(base)));
      releases[end].push_back(result);
    }
  }

  void retain(Type type, Value object) {
    frame.callRuntime(program.mayBeCyclic(type) ? "rt.retainCyclic" : "rt.retain", {}, object);
  }

  /// `value` is counted by the place that it was read from.
  void defineShared(Value result, Value value) {
    if (ownership.releasePoint(result))
      retain(result.getType(), value);
    define(result, value);
  }

  /// The value, with a count for `user` to keep. Nothing may fail until it is stored.
  Value consume(Value value, Operation *user) {
    if (ownership.canMove(value, user)) {
      Frame::Slot slot = slots.lookup(value);
      slots.erase(value);
      frame.store(frame.zero(frame.pointer), frame.addressOf(slot));
      frame.vacate(slot);
    } else if (ir::isReference(value.getType())) {
      retain(value.getType(), lowered(value));
    }
    return lowered(value);
  }

  void assign(Value address, Value value, Operation *user) {
    Value holder = user->getOperand(0);
    if (program.mayBeCyclic(holder.getType()) && program.mayBeCyclic(value.getType()))
      frame.callRuntime("rt.replaceCyclic", {}, {lowered(holder), address, consume(value, user)});
    else if (ir::isReference(value.getType()))
      frame.callRuntime("rt.replace", {}, {address, consume(value, user)});
    else if (isa<ir::SetOp>(user))
      frame.storeSlot(value.getType(), lowered(value), address);
    else
      frame.store(lowered(value), address);
  }

  Value nonNull(Value object, Operation *user) {
    if (!isNeverNull(object)) {
      frame.blame(user);
      frame.require(frame.isNotZero(lowered(object)), nullFailureOf(user));
    }
    return lowered(object);
  }

  ir::ClassOp classNamed(mlir::FlatSymbolRefAttr name) {
    return program.symbols().lookup<ir::ClassOp>(name.getAttr());
  }

  // Scalars and constants.

  void lower(ir::ConstantOp op) {
    if (op->use_empty())
      return;
    mlir::Attribute value = op.getValueAttr();
    Type type = module.lowerType(op.getType());
    if (!value)
      values[op] = frame.zero(type);
    else if (auto text = dyn_cast<mlir::StringAttr>(value))
      values[op] = frame.addressOfNameless(&program.stringOf(text));
    else
      values[op] = frame.emit<LLVM::ConstantOp>(type, ir::fromSlot(type, ir::toSlot(value)));
  }

  void lower(ir::MapOp op) {
    SmallVector<Value> inputs = lowered(op.getInputs());
    MapKind kind = op.getKind();
    if ((kind == MapKind::Div || kind == MapKind::Rem) && op.getType().isInteger()) {
      frame.blame(op);
      frame.require(frame.isNotZero(inputs[1]), "rt.failDivision");
    }
    Type from = op.getInputs().back().getType();
    auto inlined = [&] {
      return ScalarEmitter(frame.builder, module.target)
          .emit(frame.builder.getUnknownLoc(), kind, from, op.getType(), inputs);
    };
    bool truncates = hot && isTruncation(op);
    Value position = truncates ? truncateToPosition(frame, op, inputs.front()) : Value();
    if (position)
      elements.guess(op, position);
    if (ir::infoOf(kind).isLong)
      values[op] = frame.emit<LLVM::CallOp>(module.outline(op), inputs).getResult();
    else if (truncates && !position)
      values[op] = truncate(frame, op, inputs.front(), inlined);
    else
      values[op] = inlined();
  }

  // Calls.

  /// The arguments of a call of host code.
  SmallVector<Value> argumentsOf(Operation *call) {
    SmallVector<Value> arguments = {frame.stackLimit()};
    if (call->getNumResults())
      arguments.push_back(frame.resultSlot());
    llvm::append_range(arguments, lowered(call->getOperands()));
    return arguments;
  }

  Value callIndirect(Operation *call, Value address) {
    SmallVector<Value> operands = argumentsOf(call);
    operands.insert(operands.begin(), address);
    auto type = frame.builder.getFunctionType(call->getOperandTypes(), call->getResultTypes());
    return frame.emit<LLVM::CallOp>(module.lowerSignature(type), operands).getResult();
  }

  void finishCall(Operation *call, Value succeeded) {
    frame.require(succeeded);
    for (Value result : call->getResults())
      define(result, frame.load(result.getType(), frame.resultSlot()));
  }

  void lower(ir::CallOp op) {
    Operation *callee = resolveCallee(program.symbols(), op.getCalleeAttr().getAttr());
    frame.blame(op);
    if (auto transform = dyn_cast<ir::TransformOp>(callee))
      return finishCall(op, invoke(frame, transform, frame.resultSlot(), lowered(op.getInputs())));
    if (LLVM::LLVMFuncOp local = module.definitionOf(callee))
      return finishCall(op, frame.emit<LLVM::CallOp>(local, argumentsOf(op)).getResult());
    Value cell = frame.addressOf("cell." + op.getCallee(),
                                 static_cast<const void *>(&program.cellOf(callee)));
    finishCall(op, callIndirect(op, frame.load(frame.pointer, cell)));
  }

  void lower(ir::DispatchOp op) {
    Value receiver = nonNull(op.getInputs().front(), op);
    frame.blame(op);
    Value selector = frame.integer(program.selectorOf(op.getSelectorAttr(), hot));
    Value method = frame.callRuntime("rt.findMethod", frame.pointer, {receiver, selector});
    frame.require(frame.isNotZero(method));
    finishCall(op, callIndirect(op, method));
  }

  void lower(ir::BuiltinOp op) {
    if (!elements.covers(op))
      return callBuiltin(op);
    auto general = [&] {
      callBuiltin(op);
      return op.getResult() ? lowered(op.getResult()) : Value();
    };
    if (Value result = elements.lower(op, general))
      values[op.getResult()] = result;
  }

  void callBuiltin(ir::BuiltinOp op) {
    // `Runtime.prepare` is a call without a place for the result.
    if (auto callee = op->getAttrOfType<mlir::FlatSymbolRefAttr>("callee")) {
      frame.blame(op);
      return finishCall(op,
                        invoke(frame, program.symbols().lookup<ir::TransformOp>(callee.getAttr()),
                               frame.emit<LLVM::ZeroOp>(frame.pointer), lowered(op.getInputs())));
    }
    rt::Builtin builtin = rt::findBuiltin(op.getBuiltin());
    if (!builtin)
      refuse("the runtime has no builtin '" + op.getBuiltin() + "'");
    rt::CallTypes &types = module.data.callTypes.emplace_back();
    for (Type type : op.getOperandTypes())
      types.arguments.push_back(&program.typeOf(type));
    if (op.getResult())
      types.result = &program.typeOf(op.getResult().getType());
    frame.blame(op);
    SmallVector<Value> arguments = {
        frame.resultSlot(), storeArguments(frame, op.getOperandTypes(), lowered(op.getInputs())),
        frame.addressOfNameless(&types)};
    // An exception cannot pass through generated code. The builtins of tensors, which loops call
    // for each element, allocate nothing large that way, and go without the guard.
    if (!op.getBuiltin().starts_with("tensor.")) {
      arguments.push_back(
          frame.addressOf("builtin." + op.getBuiltin(), reinterpret_cast<const void *>(builtin)));
      return finishCall(op, frame.callRuntime("rt.guardBuiltin", frame.i1, arguments));
    }
    auto callee = module.import(("builtin." + op.getBuiltin()).str(), frame.i1,
                                mlir::ValueRange(arguments).getTypes(),
                                reinterpret_cast<const void *>(builtin));
    finishCall(op, frame.emit<LLVM::CallOp>(callee, arguments).getResult());
  }

  void lower(ir::ReturnOp op) {
    if (op.getValue())
      frame.store(consume(op.getValue(), op), function.getArgument(1));
    frame.releaseFrom(0);
    succeed();
  }

  // Variables.

  void lower(ir::VarOp op) {
    Type content = op.getType().getContent();
    if (ir::isReference(content)) {
      values[op] = frame.addressOf(frame.acquire(base));
      return;
    }
    values[op] = frame.addScalarVariable(content);
    frame.store(frame.zero(module.lowerType(content)), lowered(op));
  }

  void lower(ir::ReadOp op) {
    Value value = frame.load(op.getType(), lowered(op.getVar()));
    if (!op.getTake() || !ir::isReference(op.getType()))
      return defineShared(op, value);
    frame.store(frame.zero(frame.pointer), lowered(op.getVar()));
    define(op, value);
  }

  void lower(ir::WriteOp op) { assign(lowered(op.getVar()), op.getValue(), op); }

  // Control flow.

  void lowerRegion(mlir::Region &region, mlir::Block *start, mlir::Block *next) {
    frame.continueIn(start);
    if (lowerBlock(region.front()))
      frame.jump(next);
  }

  void lower(ir::ScopeOp op) { left = !lowerBlock(op.getRegion().front()); }

  void lower(ir::IfOp op) {
    mlir::Block *join = frame.addBlock();
    auto startOf = [&](mlir::Region &arm) { return arm.front().empty() ? join : frame.addBlock(); };
    std::array starts = {startOf(op.getThenRegion()), startOf(op.getElseRegion())};
    frame.emit<LLVM::CondBrOp>(lowered(op.getCondition()), starts[0], starts[1]);
    for (auto [arm, start] : llvm::zip(op->getRegions(), starts))
      if (start != join)
        lowerRegion(arm, start, join);
    left = !enterIfReached(join);
  }

  void lower(ir::TryOp op) {
    mlir::Block *join = frame.addBlock();
    Frame::Slot first = frame.top();
    frame.beginTry();
    if (lowerBlock(op.getAttempt().front()))
      frame.jump(join);
    frame.endTry(first);
    if (lowerBlock(op.getHandler().front()))
      frame.jump(join);
    left = !enterIfReached(join);
  }

  bool enterIfReached(mlir::Block *block) {
    if (block->use_empty()) {
      block->erase();
      return false;
    }
    frame.continueIn(block);
    return true;
  }

  bool countsReferences(ir::LoopOp loop) {
    auto stopAtCount = [&](Operation *inner) {
      return inner->getNumResults() && ownership.releasePoint(inner->getResult(0))
                 ? mlir::WalkResult::interrupt()
                 : mlir::WalkResult::advance();
    };
    return loop.walk(stopAtCount).wasInterrupted();
  }

  /// These two come before the loop itself.
  void lowerJam(ir::LoopOp op) {
    Jam jam(frame, elements, values, op);
    if (!jam.isWorthwhile() || countsReferences(op))
      return;
    function.setPassthroughAttr(frame.builder.getStrArrayAttr({vectorizeAttribute}));
    jam.emit([&](Operation &inner) { lowerOp(inner); });
  }

  void lowerSweep(ir::LoopOp op, mlir::Block *exit) {
    Sweep sweep(frame, elements, values, op);
    if (!sweep.isPossible() || countsReferences(op))
      return;
    function.setPassthroughAttr(frame.builder.getStrArrayAttr({vectorizeAttribute}));
    auto [head, action, done, rest] =
        std::array{frame.addBlock(), frame.addBlock(), frame.addBlock(), frame.addBlock()};
    frame.jump(head);
    frame.continueIn(head);
    auto [exists, count, isCut, isLast] = sweep.planRun();
    // The weights keep the loop itself from taking registers from the loops around.
    frame.emit<LLVM::CondBrOp>(exists, action, frame.integer(0), rest, mlir::ValueRange())
        .setBranchWeights(Frame::nearlyAlways);
    frame.continueIn(action);
    Value round = action->addArgument(frame.i64, frame.builder.getUnknownLoc());
    sweep.prefetch(round);
    for (int64_t copy = 1; lowerRound(op, sweep, round, exit); ++copy) {
      round = frame.emit<LLVM::AddOp>(round, frame.integer(1));
      Value goesOn = frame.emit<LLVM::ICmpOp>(LLVM::ICmpPredicate::ult, round, count);
      if (copy == sweep.copies()) {
        frame.emit<LLVM::CondBrOp>(goesOn, action, round, done, mlir::ValueRange());
        break;
      }
      mlir::Block *next = frame.addBlock();
      frame.emit<LLVM::CondBrOp>(goesOn, next, done);
      frame.continueIn(next);
    }
    if (enterIfReached(done)) {
      for (auto [condition, target] : {std::pair(isLast, exit), std::pair(isCut, head)}) {
        if (!condition)
          continue;
        mlir::Block *otherwise = frame.addBlock();
        frame.emit<LLVM::CondBrOp>(condition, target, otherwise)
            .setBranchWeights(Frame::nearlyAlways);
        frame.continueIn(otherwise);
      }
      frame.jump(rest);
    }
    elements.dropAssumptions();
    frame.continueIn(rest);
  }

  /// Returns whether control reaches the round's end.
  bool lowerRound(ir::LoopOp op, Sweep &sweep, Value round, mlir::Block *exit) {
    mlir::Block *step = frame.addBlock();
    sweep.enterRound(round);
    loops.push_back({frame.top(), step, exit});
    if (lowerBlock(op.getAction().front()))
      frame.jump(step);
    bool reachesEnd = enterIfReached(step) && lowerBlock(op.getStep().front());
    loops.pop_back();
    return reachesEnd;
  }

  void lower(ir::LoopOp op) {
    bool outerHot = std::exchange(hot, hot || isHotLoop(program.symbols(), op));
    if (hot)
      elements.prepare(op);
    mlir::Block *test = frame.addBlock();
    mlir::Block *action = frame.addBlock();
    mlir::Block *step = frame.addBlock();
    mlir::Block *exit = frame.addBlock();
    if (hot) {
      lowerJam(op);
      lowerSweep(op, exit);
    }
    loops.push_back({frame.top(), step, exit});
    frame.jump(op.getBodyFirst() ? action : test);
    lowerRegion(op.getAction(), action, step);
    if (enterIfReached(step) && lowerBlock(op.getStep().front())) {
      frame.blame(op);
      frame.pollInterrupt();
      frame.jump(test);
    }
    if (enterIfReached(test) && lowerBlock(op.getTest().front()))
      frame.emit<LLVM::CondBrOp>(loops.back().condition, action, exit);
    loops.pop_back();
    hot = outerHot;
    left = !enterIfReached(exit);
  }

  void lower(ir::ConditionOp op) { loops.back().condition = lowered(op.getCondition()); }

  void lower(ir::BreakOp) {
    frame.releaseFrom(loops.back().base);
    frame.jump(loops.back().exit);
  }

  void lower(ir::ContinueOp) {
    frame.releaseFrom(loops.back().base);
    frame.jump(loops.back().step);
  }

  // Objects.

  Value create(Operation *op, StringRef allocator, const rt::TypeInfo &type, Value count = {}) {
    SmallVector<Value> arguments = {frame.addressOf("type." + type.name, &type)};
    if (count)
      arguments.push_back(count);
    frame.blame(op);
    Value object = frame.callRuntime(allocator, frame.pointer, arguments);
    frame.require(frame.isNotZero(object));
    return object;
  }

  void lower(ir::NewOp op) {
    ir::ClassOp of = classNamed(op.getOfAttr());
    if (of.getClosure() && op.getFields().empty())
      return define(op, frame.addressOf("constant." + op.getOf(), &program.closureOf(of)));
    Value object = create(op, "rt.newInstance", program.typeOf(of));
    for (auto [index, field] : llvm::enumerate(op.getFields()))
      frame.storeSlot(field.getType(), consume(field, op),
                      frame.offset(object, fieldOffset(index)));
    define(op, object);
  }

  void lower(ir::StaticsOp op) {
    rt::Statics &statics = program.staticsOf(classNamed(op.getOfAttr()));
    Value home = frame.addressOf("statics." + op.getOf(), &statics);
    mlir::Block *first = frame.addBlock();
    mlir::Block *ready = frame.addBlock();
    auto finished = frame.emit<LLVM::LoadOp>(
        frame.pointer, frame.addressOf("statics.ready." + op.getOf(), &statics.ready));
    finished.setAlignment(alignof(void *));
    finished.setOrdering(LLVM::AtomicOrdering::acquire);
    frame.emit<LLVM::CondBrOp>(frame.isNotZero(finished), ready, first);
    frame.continueIn(first);
    frame.blame(op);
    frame.require(frame.isNotZero(frame.callRuntime("rt.statics", frame.pointer, home)));
    frame.jump(ready);
    frame.continueIn(ready);
    Value instance =
        frame.addressOf("statics." + op.getOf(), static_cast<const void *>(&statics.instance));
    define(op, frame.load(frame.pointer, instance));
  }

  void lower(ir::GetOp op) {
    Value address = frame.offset(nonNull(op.getObject(), op), fieldOffset(op.getField()));
    defineShared(op, frame.load(op.getType(), address));
  }

  void lower(ir::SetOp op) {
    assign(frame.offset(nonNull(op.getObject(), op), fieldOffset(op.getField())), op.getValue(),
           op);
  }

  void lower(ir::RetypeOp op) {
    defineShared(op, op.getNonNull() ? nonNull(op.getObject(), op) : lowered(op.getObject()));
  }

  void lower(ir::SameOp op) {
    values[op] = frame.emit<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, lowered(op.getLhs()),
                                          lowered(op.getRhs()));
  }

  // Arrays.

  void lower(ir::NewArrayOp op) {
    const rt::TypeInfo &type = program.typeOf(op.getType());
    Value array = create(op, "rt.newArray", type, lowered(op.getCount()));
    if (mlir::ElementsAttr items = op.getItemsAttr()) {
      int64_t size = type.item->storedSize();
      std::vector<char> &table = module.data.tables.emplace_back(items.size() * size);
      auto dense = cast<mlir::DenseElementsAttr>(items);
      if (dense.isSplat() || type.item->dtype == rt::DType::Bool)
        for (auto [index, item] : llvm::enumerate(items.getValues<mlir::Attribute>()))
          rt::storeScalar(type.item->dtype, &table[index * size], ir::toSlot(item));
      else
        llvm::copy(dense.getRawData(), table.begin());
      frame.emit<LLVM::MemcpyOp>(frame.offset(array, itemsOffset),
                                 frame.addressOfNameless(table.data()),
                                 frame.integer(std::ssize(table)), false);
    }
    define(op, array);
  }

  Value countOf(Value array, Operation *user) {
    auto count =
        frame.emit<LLVM::LoadOp>(frame.i64, frame.offset(nonNull(array, user), countOffset));
    count.setInvariant(true);
    return count;
  }

  Value itemAddress(Value array, Value index, Operation *user) {
    if (!isInBounds(array, index)) {
      Value count = countOf(array, user);
      frame.blame(user);
      frame.require(frame.emit<LLVM::ICmpOp>(LLVM::ICmpPredicate::ult, lowered(index), count),
                    "rt.failIndex", {lowered(index), count});
    }
    Type item = module.lowerType(cast<ir::ArrayType>(array.getType()).getItem());
    return frame.emit<LLVM::GEPOp>(frame.pointer, item == frame.i1 ? frame.i8 : item,
                                   frame.offset(lowered(array), itemsOffset), lowered(index));
  }

  void lower(ir::CountOp op) { values[op] = countOf(op.getArray(), op); }

  void lower(ir::ItemOp op) {
    defineShared(op, frame.load(op.getType(), itemAddress(op.getArray(), op.getIndex(), op)));
  }

  void lower(ir::SetItemOp op) {
    assign(itemAddress(op.getArray(), op.getIndex(), op), op.getValue(), op);
  }

  HostModule &module;
  HostProgram &program;
  ir::FuncOp source;
  LLVM::LLVMFuncOp function;
  Frame frame;
  Ownership ownership;
  bool hot;
  bool complete = true;
  /// Set by an op with regions that control never comes out of.
  bool left = false;
  /// The first slot of the current block.
  Frame::Slot base = 0;
  SmallVector<Loop> loops;
  DenseMap<Value, Value> values;
  ElementAccess elements{frame, values};
  DenseMap<Value, Frame::Slot> slots;
  DenseMap<Operation *, SmallVector<Value, 2>> releases;
};

} // namespace

LogicalResult lowerFunction(HostModule &module, Operation *function, Heat heat) {
  auto transform = dyn_cast<ir::TransformOp>(function);
  if (!transform)
    return Lowering(module, cast<ir::FuncOp>(function), heat).run();
  LLVM::LLVMFuncOp lowered = module.definitionOf(function);
  Frame frame(module, lowered);
  mlir::FunctionType type = transform.getType();
  Value result = type.getNumResults() ? Value(lowered.getArgument(1)) : frame.resultSlot();
  frame.emit<LLVM::ReturnOp>(
      invoke(frame, transform, result, lowered.getArguments().take_back(type.getNumInputs())));
  frame.finish();
  return success();
}

} // namespace oblea::host
