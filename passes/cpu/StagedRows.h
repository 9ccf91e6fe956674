// Brings the elements of a period of short rows into the order of their points, and takes results
// back. What does not lie in that order, and all of a period that is not whole, goes through a
// buffer on the stack.
#pragma once

#include "passes/cpu/KernelFunction.h"

namespace oblea::cpu {

class StagedRows : public KernelFunction {
protected:
  explicit StagedRows(const Lowering &lowering);

  /// Goes through the tile's rows. The body gets how many a period has, and finds them at `staged`.
  Values forEachPeriod(ArrayRef<Value> carried, llvm::function_ref<Values(Value, Values)> body);

  Type stagedType(Operation *access);

  const Items &items;
  int64_t period;
  /// For each access, its elements from the period's first row on. An index and a `Computed` load
  /// have their offsets from `rowStart` there, and a `Guarded` load is not to be read without its
  /// guard.
  DenseMap<Operation *, Value> staged;

private:
  /// Some rows, counted from the first of the current item.
  struct Span {
    Value first;
    Value count;
  };

  bool stagesOffsets(Operation *access) const;
  Value newBuffer(Operation *access, int64_t rows);
  Value offsetOf(Operation *access, Value row, Value column);
  void copy(Operation *access, Value buffer, Span span);
  void pick(Value source, ArrayRef<int64_t> offsets, Type element, Value buffer);
  void interleave(Operation *load, Value buffer);
  void prefetch(Operation *load);
  Values emitPeriod(Span span, const Values &carried,
                    llvm::function_ref<Values(Value, Values)> body);

  DenseMap<Operation *, Value> buffers;
};

} // namespace oblea::cpu
