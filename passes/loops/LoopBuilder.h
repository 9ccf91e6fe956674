// Shorthand for writing the loops of any target in scf, arith, vector and the LLVM dialect's memory
// ops.
#pragma once

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "passes/scalar/ScalarEmitter.h"

namespace oblea {

using Values = SmallVector<Value>;

/// The type that holds a scalar of the language in memory.
Type memoryType(Type scalar);

/// A target derives from this, and starts a function in the module.
class LoopBuilder {
public:
  LoopBuilder(const LoopBuilder &) = delete;
  LoopBuilder &operator=(const LoopBuilder &) = delete;
  Value integer(int64_t value);
  /// In its register type; `lanes` of 0 means a scalar, here and below.
  Value number(mlir::TypedAttr value, int64_t lanes = 0);
  Value add(Value left, Value right);
  Value sub(Value left, Value right);
  Value mul(Value left, Value right);
  Value min(Value left, Value right);
  Value max(Value left, Value right);
  Value equal(Value left, Value right);
  Value less(Value left, Value right);
  Value both(Value left, Value right);
  Value negate(Value condition);
  Value product(ArrayRef<Value> factors);
  Value select(Value condition, Value yes, Value no);
  /// These five are for numbers that are not negative.
  std::pair<Value, Value> divide(Value dividend, Value divisor);
  Value divideUp(Value dividend, Value divisor);
  Value shiftRight(Value value, Value count);
  Value trailingZeros(Value value);
  /// The coordinates of a row-major position.
  Values unravel(Value position, ArrayRef<Value> extents);
  Value apply(ir::MapKind kind, Type from, Type to, mlir::ValueRange inputs);
  /// A map or an `oblea.iterate`, on inputs that all have the same number of lanes.
  Value apply(Operation *elementwise, ArrayRef<Value> inputs);
  Value convert(Value value, Type from, Type to) {
    return from == to ? value : apply(ir::MapKind::Cast, from, to, value);
  }
  Value multiplyAdd(Value left, Value right, Value sum);
  /// The same, except that `sum` stays as it is where the result is NaN and a factor equals its
  /// `ignored` value. That is 0 for a gradient, and else NaN, which nothing equals.
  Value chainedMultiplyAdd(Type element, std::array<Value, 2> factors, std::array<Value, 2> ignored,
                           Value sum);
  /// Whether any lane of these floats is NaN, as a scalar.
  Value anyNan(ArrayRef<Value> values);
  Value anyLane(Value conditions);

  /// A vector is returned as it is.
  Value splat(Value scalar, int64_t lanes);
  /// 0, 1, 2, ...
  Value ramp(int64_t lanes, Type element);
  Value integers(ArrayRef<int64_t> lanes);
  Value vector(ArrayRef<Value> lanes);
  /// Picks lanes of the two vectors, numbered through both.
  Value shuffle(Value first, Value second, ArrayRef<int64_t> picks);
  Value part(Value vector, int64_t first, int64_t lanes);
  Value firstLane(Value vector);
  /// True in the first `count` lanes.
  Value mask(Value count, int64_t lanes);

  /// `index` counts elements of the language type `scalar`, and may be a vector.
  Value address(Value pointer, Type scalar, Value index);
  Value byteAddress(Value pointer, Value bytes) {
    return address(pointer, builder.getI8Type(), bytes);
  }
  /// Lanes that `mask` leaves out are not touched, and load as zero. A vector of pointers gathers.
  Value load(Value pointer, Type scalar, int64_t lanes = 0, Value mask = {});
  void store(Value pointer, Type scalar, Value value, Value mask = {});
  Value isAligned(Value pointer, int64_t bytes);

  Values loop(Value begin, Value end, Value step, ArrayRef<Value> carried,
              llvm::function_ref<Values(Value, Values)> body);
  Values loop(Value begin, Value end, int64_t step, ArrayRef<Value> carried,
              llvm::function_ref<Values(Value, Values)> body) {
    return loop(begin, end, integer(step), carried, body);
  }
  void repeat(Value begin, Value end, Value step, llvm::function_ref<void(Value)> body);
  Values choose(Value condition, llvm::function_ref<Values()> yes, llvm::function_ref<Values()> no);
  /// A null condition always holds.
  void branch(Value condition, llvm::function_ref<void()> yes, llvm::function_ref<void()> no = {});

  mlir::OpBuilder builder;
  Location location;
  const CpuTarget &target;

protected:
  LoopBuilder(Operation *module, const CpuTarget &target);
  ~LoopBuilder() = default;

  Value fromMemory(Value value, Type scalar);
  Value toMemory(Value value, Type scalar);

  /// If there is such an address, a masked scalar load reads it instead of branching.
  Value readable;
};

inline int64_t lanesOf(Value value) {
  auto vector = dyn_cast<mlir::VectorType>(value.getType());
  return vector ? vector.getNumElements() : 0;
}

} // namespace oblea
