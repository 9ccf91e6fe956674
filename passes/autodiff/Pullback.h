// Reverse mode: the sweep from a value back to its variables, as a node's rule sees it.
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

class Pullback {
public:
  Pullback(DagBuilder &dag, uint64_t depth) : dag(dag), depth(depth) {}

  /// The gradients of a scalar. Stops early, with no error, once the DAG has more than `mostNodes`.
  mlir::FailureOr<SmallVector<Value>> sweep(Value value, ArrayRef<Value> variables,
                                            size_t mostNodes);

  // For the rule of the current node.

  DagBuilder &dag;
  /// That of a result.
  Value gradient(unsigned result = 0);
  /// Adds to an operand's gradient. `part` is called only if that is needed, and gives null if
  /// there is no derivative.
  void give(unsigned operand, llvm::function_ref<Value()> part);

private:
  uint64_t depth;
  /// For the values that depend on a variable. Null until something is added.
  DenseMap<Value, Value> gradients;
  Operation *node = nullptr;
  bool lacksRule = false;
};

} // namespace oblea
