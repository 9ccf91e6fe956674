// Vmap: every node that depends on a variable gains a first axis, of the items.
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

class Batcher {
public:
  Batcher(DagBuilder &dag, int64_t count) : dag(dag), count(count) {}

  /// `items` has the variable's shape after its first axis.
  void bind(Value variable, Value items);
  /// Finds the batched forms of the values.
  LogicalResult sweep(ArrayRef<Value> values);

  // For the rule of a node.

  DagBuilder &dag;
  const int64_t count;
  /// In a loop that items leave in their own time, those that are still in it; else null.
  Value active;
  /// The rule has reported an error.
  void fail() { hasFailed = true; }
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
  SmallVector<Value> variables;
  bool hasFailed = false;
  DenseMap<Value, Value> batched;
};

} // namespace oblea
