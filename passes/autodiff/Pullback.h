// Reverse mode: the sweep from values back to their variables, as a node's rule sees it.
#pragma once

#include "passes/autodiff/Recompute.h"
#include "passes/dag/Window.h"

namespace oblea {

class Pullback {
public:
  /// A value, and the gradient that it starts with.
  using Seed = std::pair<Value, Value>;

  /// Stops early, with no error, once the DAG has more than `mostNodes`.
  Pullback(DagBuilder &dag, uint64_t depth, size_t mostNodes)
      : dag(dag), depth(depth), mostNodes(mostNodes) {}

  /// The sweep through one round of the current node, a loop. `fixed` are the round's inputs that
  /// no loop around it changes either.
  Pullback forRound(DenseSet<Value> fixed) const;
  mlir::FailureOr<SmallVector<Value>> sweep(ArrayRef<Seed> seeds, ArrayRef<Value> variables);

  // For the rule of the current node.

  DagBuilder &dag;
  /// How deep the gradient is nested.
  const uint64_t depth;
  /// That of a result.
  Value gradient(unsigned result = 0);
  bool hasGradient(unsigned result) const;
  bool needsGradient(unsigned operand) const;
  /// Adds to an operand's gradient. `part` is called only if that is needed, and gives null if
  /// there is no derivative.
  void give(unsigned operand, llvm::function_ref<Value()> part);
  /// Adds to a window of the first operand's gradient.
  void give(Window window);
  /// Passes on the small parts of the result's gradient that `move` takes to the first operand.
  /// Gives whether there is more.
  bool passWindows(llvm::function_ref<bool(Window &)> move);
  /// An operand's gradient so far, for a rule that adds to it and gives it back.
  Value take(unsigned operand);
  /// Whether an operand is the same in all the rounds of the loops around the node.
  bool isFixed(unsigned operand) const {
    return !fixed || fixed->contains(node->getOperand(operand));
  }
  /// The rule has reported an error.
  void fail() { hasFailed = true; }

private:
  /// Windows are added last, in place.
  struct Sum {
    Value whole;
    SmallVector<Window, 0> windows;
  };

  Value settle(Value value);

  size_t mostNodes;
  /// Set in a round.
  std::optional<DenseSet<Value>> fixed;
  /// In a round: the mark of the loop, which has been built again as a whole.
  mlir::Attribute recomputed;
  Recomputation recomputation;
  /// For the values that depend on a variable.
  DenseMap<Value, Sum> gradients;
  Operation *node = nullptr;
  bool hasFailed = false;
};

} // namespace oblea
