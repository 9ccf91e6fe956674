#include "passes/cpu/TileBuilder.h"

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

Value TileBuilder::buffer(int64_t number) {
  return LLVM::LoadOp::create(builder, location, pointerType(),
                              byteAddress(entry->getArgument(0), integer(8 * number)));
}

Value TileBuilder::parameter(int64_t number, Type scalar) {
  return load(byteAddress(entry->getArgument(1), integer(8 * number)),
              scalar ? scalar : builder.getI64Type());
}

Value TileBuilder::tileInteger(size_t offset) {
  return load(byteAddress(entry->getArgument(2), integer(static_cast<int64_t>(offset))),
              builder.getI64Type());
}

Value TileBuilder::tilePointer(size_t offset) {
  return LLVM::LoadOp::create(
      builder, location, pointerType(),
      byteAddress(entry->getArgument(2), integer(static_cast<int64_t>(offset))));
}

void TileBuilder::stream(Value pointer, Value value) {
  LLVM::StoreOp::create(builder, location, value, pointer, 4 * target.lanes, false, true);
}

void TileBuilder::prefetch(Value pointer) {
  LLVM::Prefetch::create(builder, location, pointer, 0, 3, 1);
}

void TileBuilder::fence() {
  LLVM::FenceOp::create(builder, location, LLVM::AtomicOrdering::seq_cst);
}

} // namespace oblea
