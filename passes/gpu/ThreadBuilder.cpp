#include "passes/gpu/ThreadBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace oblea::gpu {
namespace {

namespace arith = mlir::arith;
namespace dialect = mlir::gpu;
namespace LLVM = mlir::LLVM;

constexpr unsigned globalSpace = 1;
constexpr unsigned sharedSpace = 3;

/// To the scalar math, a thread is a processor with FMA and without vectors.
constexpr CpuTarget threadTarget{.lanes = 1, .vectorRegisters = 255, .hasFma = true};

int64_t alignmentFor(Type scalar, int64_t lanes) {
  return std::min(widestAccess, lanes * byteSize(scalar));
}

template <typename Op> Value coordinate(mlir::OpBuilder &builder, Location location) {
  return arith::IndexCastUIOp::create(builder, location, builder.getI64Type(),
                                      Op::create(builder, location, dialect::Dimension::x));
}

} // namespace

ThreadBuilder::ThreadBuilder(Operation *module, StringRef name, int64_t threads,
                             int64_t blocksAtOnce)
    : LoopBuilder(module, threadTarget), module(module) {
  auto kernel =
      dialect::GPUFuncOp::create(builder, location, name, builder.getFunctionType({}, {}));
  kernel->setAttr(dialect::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  kernel->setAttr("nvvm.maxntid", builder.getDenseI32ArrayAttr(static_cast<int32_t>(threads)));
  if (blocksAtOnce)
    kernel->setAttr("nvvm.minctasm", builder.getI32IntegerAttr(static_cast<int32_t>(blocksAtOnce)));
  function = kernel;
  builder.setInsertionPointToEnd(&kernel.front());
  builder.setInsertionPoint(dialect::ReturnOp::create(builder, location));

  Value flag = nextInteger();
  Value failed = load(globalPointer(flag), builder.getI1Type(), 0, negate(equal(flag, integer(0))));
  builder.setInsertionPointToStart(
      mlir::scf::IfOp::create(builder, location, negate(failed)).thenBlock());
}

ThreadBuilder::~ThreadBuilder() {
  auto kernel = cast<dialect::GPUFuncOp>(function);
  kernel.setFunctionType(builder.getFunctionType(kernel.front().getArgumentTypes(), {}));
  // A driver that unrolls a long loop only takes longer, and runs out of registers.
  constexpr int64_t longestUnrolled = 24;
  mlir::MLIRContext *context = builder.getContext();
  auto never =
      LLVM::LoopUnrollAttr::get(context, builder.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  auto rolled = LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, never, {}, {}, {}, {}, {}, {},
                                              {}, {}, {}, {}, {});
  kernel.walk([&](mlir::scf::ForOp loop) {
    int64_t length = 0;
    loop.walk([&](Operation *op) { length += !isa<arith::ConstantOp>(op); });
    if (length > longestUnrolled)
      loop->setAttr("loop_annotation", rolled);
  });
}

Value ThreadBuilder::nextInteger() {
  return function->getRegion(0).front().addArgument(builder.getI64Type(), location);
}

Value ThreadBuilder::globalPointer(Value address) {
  mlir::MLIRContext *context = builder.getContext();
  Value generic =
      LLVM::IntToPtrOp::create(builder, location, LLVM::LLVMPointerType::get(context), address);
  return LLVM::AddrSpaceCastOp::create(builder, location,
                                       LLVM::LLVMPointerType::get(context, globalSpace), generic);
}

Value ThreadBuilder::fromBits(Value bits, Type scalar) {
  Type narrow = builder.getIntegerType(scalar.getIntOrFloatBitWidth());
  if (narrow != bits.getType())
    bits = arith::TruncIOp::create(builder, location, narrow, bits);
  return registerType(scalar) == narrow ? bits
                                        : arith::BitcastOp::create(builder, location, scalar, bits);
}

Value ThreadBuilder::thread() { return coordinate<dialect::ThreadIdOp>(builder, location); }
Value ThreadBuilder::block() { return coordinate<dialect::BlockIdOp>(builder, location); }
Value ThreadBuilder::blockSize() { return coordinate<dialect::BlockDimOp>(builder, location); }
Value ThreadBuilder::blockCount() { return coordinate<dialect::GridDimOp>(builder, location); }

void ThreadBuilder::forEachBlock(Value count, llvm::function_ref<void(Value)> body) {
  repeat(block(), count, blockCount(), body);
}

void ThreadBuilder::forEachThread(Value count, llvm::function_ref<void(Value)> body) {
  Value size = blockSize();
  repeat(add(mul(block(), size), thread()), count, mul(blockCount(), size), body);
}

Values ThreadBuilder::forEachPart(int64_t count, bool isRolled, llvm::MutableArrayRef<Values> lists,
                                  Values carried, PartVisitor visit) {
  auto visitFirst = [&](Value number) {
    auto parts = llvm::map_to_vector(
        lists, [&](ArrayRef<Value> list) { return Values(list.take_front(list.size() / count)); });
    carried = visit(number, parts, carried);
    for (auto [list, part] : llvm::zip(lists, parts)) {
      list.erase(list.begin(), list.begin() + part.size());
      list.append(part);
    }
  };
  if (!isRolled || count == 1) {
    for (int64_t number = 0; number < count; ++number)
      visitFirst(integer(number));
    return carried;
  }
  auto packed = [&] {
    Values state = carried;
    for (const Values &list : lists)
      state.append(list);
    return state;
  };
  auto unpack = [&](ArrayRef<Value> state) {
    auto take = [&](Values &list) {
      list.assign(state.take_front(list.size()));
      state = state.drop_front(list.size());
    };
    take(carried);
    llvm::for_each(lists, take);
  };
  unpack(loop(integer(0), integer(count), 1, packed(), [&](Value number, const Values &state) {
    unpack(state);
    visitFirst(number);
    return packed();
  }));
  return carried;
}

Values ThreadBuilder::call(const Twine &intrinsic, ArrayRef<Value> arguments, Type result,
                           int64_t count) {
  mlir::StringAttr name = builder.getStringAttr(intrinsic);
  if (count == 0) {
    LLVM::CallIntrinsicOp::create(builder, location, name, arguments);
    return {};
  }
  Type all =
      LLVM::LLVMStructType::getLiteral(builder.getContext(), SmallVector<Type>(count, result));
  Value results =
      LLVM::CallIntrinsicOp::create(builder, location, all, name, arguments).getResult(0);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t field) -> Value {
    return LLVM::ExtractValueOp::create(builder, location, results, field);
  });
}

void ThreadBuilder::barrier() { dialect::BarrierOp::create(builder, location); }

Value ThreadBuilder::exchange(Value value, int64_t distance) {
  return shuffle(value, integer(distance), dialect::ShuffleMode::XOR);
}

Value ThreadBuilder::valueOfLane(Value value, Value lane) {
  return shuffle(value, both(lane, integer(threadsPerWarp - 1)), dialect::ShuffleMode::IDX);
}

Value ThreadBuilder::shuffle(Value value, Value offset, dialect::ShuffleMode mode) {
  Type word = builder.getI32Type();
  auto shuffle = [&](Value part) -> Value {
    return dialect::ShuffleOp::create(builder, location, part, fromBits(offset, word),
                                      number(builder.getI32IntegerAttr(threadsPerWarp)), mode)
        .getShuffleResult();
  };
  Type type = value.getType();
  if (type.getIntOrFloatBitWidth() == 32)
    return shuffle(value);
  Type wide = builder.getI64Type();
  Value bits = type == wide ? value : arith::BitcastOp::create(builder, location, wide, value);
  auto half = [&](int64_t shift) -> Value {
    Value part = fromBits(arith::ShRUIOp::create(builder, location, bits, integer(shift)), word);
    return arith::ShLIOp::create(builder, location,
                                 arith::ExtUIOp::create(builder, location, wide, shuffle(part)),
                                 integer(shift));
  };
  Value low = half(0);
  return fromBits(arith::OrIOp::create(builder, location, low, half(32)), type);
}

Value ThreadBuilder::sharedMemory(StringRef name, int64_t bytes) {
  auto global = dyn_cast_or_null<LLVM::GlobalOp>(mlir::SymbolTable::lookupSymbolIn(module, name));
  if (!global) {
    auto top = mlir::OpBuilder::atBlockBegin(&module->getRegion(0).front());
    global =
        LLVM::GlobalOp::create(top, location, LLVM::LLVMArrayType::get(top.getI8Type(), bytes),
                               false, bytes ? LLVM::Linkage::Internal : LLVM::Linkage::External,
                               name, mlir::Attribute(), 2 * widestAccess, sharedSpace);
  }
  return LLVM::AddressOfOp::create(builder, location, global);
}

Values ThreadBuilder::loadLanes(Value pointer, Type scalar, int64_t lanes) {
  Value vector =
      LLVM::LoadOp::create(builder, location, mlir::VectorType::get({lanes}, memoryType(scalar)),
                           pointer, alignmentFor(scalar, lanes));
  Values values;
  for (int64_t lane = 0; lane < lanes; ++lane)
    values.push_back(fromMemory(
        LLVM::ExtractElementOp::create(builder, location, vector, integer(lane)), scalar));
  return values;
}

void ThreadBuilder::storeLanes(Value pointer, Type scalar, ArrayRef<Value> values) {
  int64_t lanes = std::ssize(values);
  Value vector =
      LLVM::PoisonOp::create(builder, location, mlir::VectorType::get({lanes}, memoryType(scalar)));
  for (int64_t lane = 0; lane < lanes; ++lane)
    vector = LLVM::InsertElementOp::create(builder, location, vector,
                                           toMemory(values[lane], scalar), integer(lane));
  LLVM::StoreOp::create(builder, location, vector, pointer, alignmentFor(scalar, lanes));
}

Value ThreadBuilder::isAlignedFor(Value pointer, Type scalar, int64_t lanes) {
  return isAligned(pointer, alignmentFor(scalar, lanes));
}

} // namespace oblea::gpu
