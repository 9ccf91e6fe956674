// Shorthand for writing vector loops in scf, arith, vector and the LLVM dialect's memory ops.
#pragma once

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "passes/scalar/ScalarEmitter.h"

namespace oblea {

using Values = SmallVector<Value>;

/// Starts a function with the signature of `rt::TileFunction`, and ends it when destroyed.
class LoopBuilder {
public:
  LoopBuilder(mlir::ModuleOp module, const Twine &name, const CpuTarget &target);
  LoopBuilder(const LoopBuilder &) = delete;
  LoopBuilder &operator=(const LoopBuilder &) = delete;
  ~LoopBuilder();

  /// The function's arguments.
  Value buffer(int64_t number);
  Value parameter(int64_t number, Type scalar = {});
  Value tileInteger(size_t offset);
  Value tilePointer(size_t offset);

  Value integer(int64_t value);
  /// In its register type; `lanes` of 0 means a scalar, here and below.
  Value number(mlir::TypedAttr value, int64_t lanes = 0);
  Value add(Value left, Value right);
  Value sub(Value left, Value right);
  Value mul(Value left, Value right);
  Value min(Value left, Value right);
  Value equal(Value left, Value right);
  Value both(Value left, Value right);
  Value select(Value condition, Value yes, Value no);
  /// For numbers that are not negative.
  std::pair<Value, Value> divide(Value dividend, Value divisor);
  Value apply(ir::MapKind kind, Type from, Type to, mlir::ValueRange inputs);
  Value convert(Value value, Type from, Type to) {
    return from == to ? value : apply(ir::MapKind::Cast, from, to, value);
  }
  Value multiplyAdd(Value left, Value right, Value sum);

  /// A vector is returned as it is.
  Value splat(Value scalar, int64_t lanes);
  /// 0, 1, 2, ...
  Value ramp(int64_t lanes, Type element);
  Value part(Value vector, int64_t first, int64_t lanes);
  Value firstLane(Value vector);
  /// True in the first `count` lanes, where `count` is positive.
  Value mask(Value count, int64_t lanes);

  /// `index` counts elements of the language type `scalar`, and may be a vector.
  Value address(Value pointer, Type scalar, Value index);
  Value byteAddress(Value pointer, Value bytes) {
    return address(pointer, builder.getI8Type(), bytes);
  }
  /// Lanes that `mask` leaves out are not touched, and load as zero. A vector of pointers gathers.
  Value load(Value pointer, Type scalar, int64_t lanes = 0, Value mask = {});
  void store(Value pointer, Type scalar, Value value, Value mask = {});
  /// Bypasses the cache. The pointer must be aligned to the target's vectors.
  void stream(Value pointer, Value value);
  Value isAligned(Value pointer);
  void prefetch(Value pointer);
  void fence();

  Values loop(Value begin, Value end, int64_t step, ArrayRef<Value> carried,
              llvm::function_ref<Values(Value, Values)> body);
  void branch(Value condition, llvm::function_ref<void()> yes, llvm::function_ref<void()> no = {});

  mlir::OpBuilder builder;
  Location location;
  const CpuTarget &target;

private:
  Type pointerType() { return mlir::LLVM::LLVMPointerType::get(builder.getContext()); }

  mlir::Block *entry;
};

inline int64_t lanesOf(Value value) {
  auto vector = dyn_cast<mlir::VectorType>(value.getType());
  return vector ? vector.getNumElements() : 0;
}

} // namespace oblea
