#include "passes/cpu/TileBuilder.h"

#include "passes/loops/ToLlvm.h"

namespace oblea {

namespace LLVM = mlir::LLVM;

TileBuilder::TileBuilder(mlir::ModuleOp module, const Twine &name, const CpuTarget &target)
    : LoopBuilder(module, target) {
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()),
                                          SmallVector<Type>(3, pointerType()));
  entry = LLVM::LLVMFuncOp::create(builder, location, name.str(), type).addEntryBlock(builder);
  builder.setInsertionPointToEnd(entry);
  readable = entry->getArgument(2);
}

TileBuilder::~TileBuilder() { LLVM::ReturnOp::create(builder, location, mlir::ValueRange()); }

void TileBuilder::allowVectorizer() {
  cast<LLVM::LLVMFuncOp>(entry->getParentOp())
      .setPassthroughAttr(builder.getStrArrayAttr({vectorizeAttribute}));
}

Value TileBuilder::buffer(int64_t number) {
  return LLVM::LoadOp::create(builder, location, pointerType(),
                              byteAddress(entry->getArgument(0), integer(8 * number)));
}

Value TileBuilder::parameter(int64_t number, Type scalar) {
  return load(byteAddress(entry->getArgument(1), integer(8 * number)),
              scalar ? scalar : builder.getI64Type());
}

Value TileBuilder::tileAddress(size_t offset) {
  return byteAddress(entry->getArgument(2), integer(static_cast<int64_t>(offset)));
}

Value TileBuilder::tileInteger(size_t offset) {
  return load(tileAddress(offset), builder.getI64Type());
}

Value TileBuilder::tilePointer(size_t offset) {
  return LLVM::LoadOp::create(builder, location, pointerType(), tileAddress(offset));
}

Value TileBuilder::stackBuffer(Type scalar, int64_t count) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(entry);
  return LLVM::AllocaOp::create(builder, location, pointerType(), memoryType(scalar),
                                integer(count), 64);
}

void TileBuilder::call(Value function, ArrayRef<Value> arguments) {
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()),
                                          llvm::to_vector(mlir::ValueRange(arguments).getTypes()));
  Values operands{function};
  llvm::append_range(operands, arguments);
  LLVM::CallOp::create(builder, location, type, operands);
}

Value TileBuilder::loadMask(Value pointer, int64_t lanes) {
  return LLVM::LoadOp::create(builder, location, mlir::VectorType::get(lanes, builder.getI1Type()),
                              pointer, 1);
}

void TileBuilder::stream(Value pointer, Value value) {
  LLVM::StoreOp::create(builder, location, value, pointer, 4 * target.lanes, false, true);
}

void TileBuilder::prefetch(Value pointer, int level) {
  LLVM::Prefetch::create(builder, location, pointer, 0, 4 - level, 1);
}

void TileBuilder::prefetchNonTemporal(Value pointer) {
  LLVM::Prefetch::create(builder, location, pointer, 0, 0, 1);
}

void TileBuilder::fence() {
  LLVM::FenceOp::create(builder, location, LLVM::AtomicOrdering::seq_cst);
}

} // namespace oblea
