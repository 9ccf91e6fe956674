// Finds out whether a loop works on single elements alone, and changes its tensors in place. Such a
// loop, with those inside it, becomes one function that keeps its scalars in registers.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

class ScalarNest {
public:
  explicit ScalarNest(ir::RepeatOp loop);

  bool isValid() const { return valid; }
  /// For a value of more than one element: its strides in the memory that it is a view of.
  ArrayRef<int64_t> stridesOf(Value value) const { return places.at(value).strides; }
  /// Equal for two tensors that are versions or views of one.
  unsigned memoryOf(Value value) const { return places.at(value).memory; }

private:
  /// One input of the outermost loop.
  struct Memory {
    int64_t size = 0;
    bool isCarried = false;
    /// Counts its changes.
    unsigned version = 0;
  };
  struct Place {
    unsigned memory = 0;
    unsigned version = 0;
    Shape strides;
  };

  bool addBody(ir::RepeatOp loop);
  bool add(Operation *op);
  bool addView(Operation *op);
  bool addLoop(ir::RepeatOp loop);
  bool isCurrent(Value value) const;
  bool canChange(Value value) const;
  /// Makes `changed` the next version of what `value` is.
  void change(Value value, Value changed);

  SmallVector<Memory> memories;
  DenseMap<Value, Place> places;
  bool valid = false;
};

} // namespace oblea
