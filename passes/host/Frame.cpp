#include "passes/host/Frame.h"

namespace oblea::host {

Frame::Frame(HostModule &module, LLVM::LLVMFuncOp function)
    : module(module), builder(function.getContext()), i1(builder.getI1Type()),
      i8(builder.getI8Type()), i64(builder.getI64Type()),
      pointer(builder.getType<LLVM::LLVMPointerType>()), function(function), entry(builder) {
  builder.setInsertionPointToEnd(function.addEntryBlock(builder));
  one = emit<LLVM::ConstantOp>(i64, 1);
  heldCount = emit<LLVM::ConstantOp>(i64, 0);
  argumentCount = emit<LLVM::ConstantOp>(i64, 0);
  mlir::Block *body = addBlock();
  entry.setInsertionPoint(emit<LLVM::BrOp>(body));
  held = allocate(pointer, heldCount);
  arguments = allocate(i64, argumentCount);
  result = allocate(i64, one);
  site = allocate(i64, one);
  continueIn(body);
}

void Frame::finish() {
  heldCount.setValueAttr(builder.getI64IntegerAttr(mostUsed));
  argumentCount.setValueAttr(builder.getI64IntegerAttr(static_cast<int64_t>(mostArguments)));
  if (mlir::Block *unwind = exits.front().unwind) {
    continueIn(unwind);
    Value sites = loadConstant(0);
    callRuntime("rt.unwind", {},
                {mostUsed ? held : zero(pointer), heldCount, sites, load(i64, site)});
    emit<LLVM::ReturnOp>(zero(i1));
  }
  builder = entry;
  if (mostUsed)
    emit<LLVM::MemsetOp>(held, zero(i8), integer(mostUsed * 8), false);
  for (Value unused : {held, arguments, result, site})
    if (unused.use_empty())
      unused.getDefiningOp()->erase();
}

Value Frame::allocate(Type type, LLVM::ConstantOp count) {
  return LLVM::AllocaOp::create(entry, builder.getUnknownLoc(), pointer, type, count, 8);
}

Value Frame::addScalarVariable(Type type) {
  return allocate(type == i1 ? i8 : module.lowerType(type), one);
}

Value Frame::argumentSlots(size_t count) {
  mostArguments = std::max(mostArguments, count);
  return arguments;
}

Value Frame::addressOf(const Twine &name, const void *address) {
  return emit<LLVM::AddressOfOp>(module.importData(name, address));
}

Value Frame::addressOfNameless(const void *address) {
  module.data.constants.push_back(address);
  return loadConstant(module.data.constants.size() - 1);
}

Value Frame::loadConstant(size_t index) {
  Value table = emit<LLVM::AddressOfOp>(module.constantTable());
  auto entry =
      emit<LLVM::LoadOp>(pointer, offset(table, static_cast<int64_t>(index * sizeof(void *))));
  entry.setInvariant(true);
  return entry;
}

Value Frame::offset(Value base, int64_t bytes) {
  if (bytes == 0)
    return base;
  return emit<LLVM::GEPOp>(pointer, i8, base, ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(bytes)});
}

Value Frame::isNotZero(Value value) {
  return emit<LLVM::ICmpOp>(LLVM::ICmpPredicate::ne, value, zero(value.getType()));
}

Value Frame::callRuntime(StringRef name, Type resultType, mlir::ValueRange values) {
  auto call = emit<LLVM::CallOp>(module.import(name, resultType, values.getTypes()), values);
  return resultType ? call.getResult() : Value();
}

mlir::Block *Frame::addBlock() { return &function.getBody().emplaceBlock(); }

void Frame::continueIn(mlir::Block *block) {
  // Untuned code keeps this order, in which most jumps fall through.
  function.getBlocks().splice(function.end(), function.getBlocks(), block);
  builder.setInsertionPointToEnd(block);
  blockLength = 0;
}

Value Frame::usually(Value condition, llvm::function_ref<Value()> usual,
                     llvm::function_ref<Value()> rare) {
  std::array starts = {addBlock(), addBlock()};
  mlir::Block *done = addBlock();
  emit<LLVM::CondBrOp>(condition, starts[0], starts[1]).setBranchWeights(nearlyAlways);
  Value result;
  for (auto [start, arm] : llvm::zip(starts, std::array{usual, rare})) {
    continueIn(start);
    result = arm();
    emit<LLVM::BrOp>(result ? mlir::ValueRange(result) : mlir::ValueRange(), done);
  }
  continueIn(done);
  return result ? done->addArgument(result.getType(), builder.getUnknownLoc()) : result;
}

void Frame::limitBlockLength() {
  constexpr size_t longestBlock = 256;
  if (++blockLength < longestBlock)
    return;
  mlir::Block *next = addBlock();
  jump(next);
  continueIn(next);
}

Value Frame::load(Type type, Value address) {
  if (type == i1)
    return emit<LLVM::TruncOp>(i1, emit<LLVM::LoadOp>(i8, address));
  return emit<LLVM::LoadOp>(module.lowerType(type), address);
}

void Frame::store(Value value, Value address) {
  emit<LLVM::StoreOp>(value.getType() == i1 ? emit<LLVM::ZExtOp>(i8, value) : value, address);
}

void Frame::storeSlot(Type type, Value value, Value address) {
  if (type.isSignlessInteger() && type != i1 && type != i64)
    value = emit<LLVM::SExtOp>(i64, value);
  else if (type.isF32())
    value = emit<LLVM::ZExtOp>(i64, emit<LLVM::BitcastOp>(builder.getI32Type(), value));
  else if (value.getType().isInteger() && type != i64)
    value = emit<LLVM::ZExtOp>(i64, value);
  store(value, address);
}

Frame::Slot Frame::acquire(Slot base) {
  if (auto hole = holes.lower_bound(base); hole != holes.end())
    return holes.extract(hole).value();
  mostUsed = std::max(mostUsed, used + 1);
  return used++;
}

void Frame::vacate(Slot slot) { holes.insert(slot); }

void Frame::releaseFrom(Slot base) {
  Slot end = used;
  while (end > base && holes.contains(end - 1))
    --end;
  if (end > base)
    callRuntime("rt.releaseAll", {}, {addressOf(base), integer(end - base)});
}

void Frame::vacateFrom(Slot base) {
  holes.erase(holes.lower_bound(base), holes.end());
  used = base;
}

void Frame::blame(Operation *op) {
  std::vector<rt::Site> &sites = module.data.sites;
  bool located = op && !isa<mlir::UnknownLoc>(op->getLoc());
  if (located)
    sites.push_back(ir::siteOf(op));
  store(integer(located ? std::ssize(sites) - 1 : -1), site);
}

mlir::Block *Frame::unwindBlock() {
  mlir::Block *&unwind = exits.back().unwind;
  return unwind ? unwind : unwind = addBlock();
}

void Frame::beginTry() { exits.emplace_back(); }

void Frame::endTry(Slot base) {
  continueIn(unwindBlock());
  exits.pop_back();
  if (mostUsed > base)
    callRuntime("rt.releaseAll", {}, {addressOf(base), integer(mostUsed - base)});
  require(callRuntime("rt.canCatch", i1, {}));
}

void Frame::require(Value succeeded) {
  mlir::Block *next = addBlock();
  emit<LLVM::CondBrOp>(succeeded, next, unwindBlock());
  continueIn(next);
}

void Frame::require(Value condition, StringRef failure, mlir::ValueRange values) {
  mlir::Block *&failing = exits.back().failures[failure];
  if (!failing || !values.empty()) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    continueIn(failing = addBlock());
    callRuntime(failure, {}, values);
    jump(unwindBlock());
  }
  mlir::Block *next = addBlock();
  emit<LLVM::CondBrOp>(condition, next, failing);
  continueIn(next);
}

void Frame::checkStack() {
  Value here = emit<LLVM::PtrToIntOp>(i64, allocate(i8, one));
  require(emit<LLVM::ICmpOp>(LLVM::ICmpPredicate::ugt, here, stackLimit()), "rt.failStack");
}

void Frame::pollInterrupt() {
  auto request = emit<LLVM::LoadOp>(builder.getI32Type(),
                                    addressOf("rt.interruptRequested", &rt::interruptRequested));
  // Volatile rather than atomic, which would keep other loads from leaving the loop.
  request.setVolatile_(true);
  Value isQuiet = emit<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, request, zero(request.getType()));
  mlir::Block *asking = addBlock();
  mlir::Block *next = addBlock();
  emit<LLVM::CondBrOp>(isQuiet, next, asking).setBranchWeights(nearlyAlways);

  // The request may be for another thread. Asking touches none of the program's memory.
  continueIn(asking);
  auto ask = emit<LLVM::CallOp>(module.import("rt.isInterrupted", i1, {}), mlir::ValueRange());
  using LLVM::ModRefInfo;
  ask.setMemoryEffectsAttr(LLVM::MemoryEffectsAttr::get(
      builder.getContext(), /*other=*/ModRefInfo::NoModRef, /*argMem=*/ModRefInfo::NoModRef,
      /*inaccessibleMem=*/ModRefInfo::ModRef, /*errnoMem=*/ModRefInfo::NoModRef,
      /*targetMem0=*/ModRefInfo::NoModRef, /*targetMem1=*/ModRefInfo::NoModRef));
  require(emit<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, ask.getResult(), zero(i1)),
          "rt.failInterrupt");
  jump(next);
  continueIn(next);
}

} // namespace oblea::host
