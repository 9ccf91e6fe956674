// Shorthand for writing a function of type `rt::TileFunction`.
#pragma once

#include "passes/loops/LoopBuilder.h"

namespace oblea {

/// Starts the function, and ends it when destroyed.
class TileBuilder : public LoopBuilder {
public:
  TileBuilder(mlir::ModuleOp module, const Twine &name, const CpuTarget &target);
  ~TileBuilder();

  /// The function's arguments.
  void allowVectorizer();
  Value buffer(int64_t number);
  Value parameter(int64_t number, Type scalar = {});
  Value tileAddress(size_t offset);
  Value tileInteger(size_t offset);
  Value tilePointer(size_t offset);

  /// Room for `count` elements of the language type `scalar`, wherever it is asked for.
  Value stackBuffer(Type scalar, int64_t count);
  /// Of a C function that returns nothing.
  void call(Value function, ArrayRef<Value> arguments);

  /// From a bit for each lane.
  Value loadMask(Value pointer, int64_t lanes);
  /// Bypasses the cache. The pointer must be aligned to the target's vectors.
  void stream(Value pointer, Value value);
  Value isAlignedToVectors(Value pointer) { return isAligned(pointer, int64_t{4} * target.lanes); }
  /// Into the cache of this level.
  void prefetch(Value pointer, int level = 1);
  void prefetchNonTemporal(Value pointer);
  void fence();

private:
  Type pointerType() { return mlir::LLVM::LLVMPointerType::get(builder.getContext()); }

  mlir::Block *entry;
};

} // namespace oblea
