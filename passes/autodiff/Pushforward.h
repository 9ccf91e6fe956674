// Forward mode: the sweep from variables on to what follows from them, as a node's rule sees it.
// A *tangent* is a value's derivative along the variables' directions.
//
//   %y = oblea.map sin(%v)                           %y = oblea.map sin(%x)
//   %y, %dy = oblea.tangent (%y) for (%v)     =>     %dy = oblea.map chain(%dx, cos(%x))
//                                along (%dx)
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

class Pushforward {
public:
  /// Stops early, with no error, once the DAG has more than `mostNodes`.
  Pushforward(DagBuilder &dag, uint64_t depth, size_t mostNodes)
      : dag(dag), depth(depth), mostNodes(mostNodes) {}

  void bind(Value variable, Value direction);
  LogicalResult sweep(ArrayRef<Value> values);
  /// An equal value. A loop is built again with its tangents, and so is what follows from it, so
  /// that the first one need not run.
  Value primalOf(Value value) const { return primals.lookup_or(value, value); }
  Value tangentOf(Value value) { return orZeros(tangents.lookup(value), value); }

  // For the rule of the current node.

  DagBuilder &dag;
  /// How deep the derivative is nested.
  const uint64_t depth;
  const size_t mostNodes;
  /// That of an operand. Null stands for zeros.
  Value tangent(unsigned operand) const;
  Value tangentOrZeros(unsigned operand) {
    return orZeros(tangent(operand), node->getOperand(operand));
  }
  /// For an op that is linear in its operands of floats: the same op on their tangents.
  Value applyLinear(Operation *op);
  /// Adds two tangents, of which either may be null.
  Value add(Value left, Value right);
  /// Gives a value that equals one of the node's results.
  void replace(unsigned result, Value equal) { primals[node->getResult(result)] = equal; }
  /// The rule has reported an error.
  void fail() { hasFailed = true; }

private:
  Value orZeros(Value tangent, Value like) {
    return tangent ? tangent : dag.zeros(ir::shapeOf(like), ir::elementOf(like));
  }
  /// The node on the primals of its operands.
  Operation *renew(Operation *op);

  SmallVector<Value> variables;
  DenseMap<Value, Value> primals;
  DenseMap<Value, Value> tangents;
  Operation *node = nullptr;
  bool hasFailed = false;
};

} // namespace oblea
