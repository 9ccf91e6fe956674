// Vmap: every node that depends on a scalar variable gains a first axis, of the items.
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

class Batcher {
public:
  Batcher(DagBuilder &dag, Value variable, Value items);

  /// The values for all the items.
  mlir::FailureOr<SmallVector<Value>> sweep(ArrayRef<Value> values);

  // For the rule of a node.

  DagBuilder &dag;
  const int64_t count;
  /// Null if the value is the same for all items.
  Value lookUp(Value value) const { return batched.lookup(value); }
  /// The shape of its batched form.
  Shape stacked(Value value) const;
  /// The batched form of a value, with axes of extent 1 added to give it `rank` axes per item.
  Value aligned(Value value, int64_t rank);
  /// The same, repeated for each item if it does not depend on the variable.
  Value full(Value value) {
    return dag.broadcast(aligned(value, ir::rankOf(value)), stacked(value));
  }

private:
  Value variable;
  DenseMap<Value, Value> batched;
};

} // namespace oblea
