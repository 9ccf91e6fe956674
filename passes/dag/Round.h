// Builds an `oblea.repeat`. One round is first built like any other nodes, on stand-ins for what it
// carries. What depends on those then moves into the loop's body, and the rest stays before it.
//
//   %s = oblea.variable 7 = %x             %k = oblea.map exp(%w)
//   %k = oblea.map exp(%w)          =>     %y = oblea.repeat %enter (%x, %k) {
//   %n = oblea.map mul(%s, %k)               %n = oblea.map mul(%arg0, %arg1)
#pragma once

#include "mlir/IR/IRMapping.h"
#include "passes/dag/DagBuilder.h"
#include "llvm/ADT/MapVector.h"

namespace oblea {

class Round {
public:
  explicit Round(DagBuilder &dag) : dag(dag), first(dag.size()) {}

  /// The stand-in for a value that is `start` in the first round.
  Value carry(Value start);
  /// What a stand-in is in the next round. Without this, it stays as it is.
  void carryOn(Value standIn, Value next) { carries[standIn] = next; }
  /// The nodes of the body that computes `again` and all that is carried on, in order.
  SmallVector<Operation *> bodyOf(Value again) const;
  /// Builds the loop. Gives null if it would change nothing.
  ir::RepeatOp close(Value enter, Value again);
  /// After `close`, what a stand-in is when the loop has ended.
  Value resultOf(Value standIn) const { return carries.lookup(standIn); }

private:
  DagBuilder &dag;
  size_t first;
  llvm::MapVector<Value, Value> carries;
};

/// Builds the nodes of a body, such as one round of a loop, on these inputs. Gives its outputs.
SmallVector<Value> inlineBody(DagBuilder &dag, Operation *owner, ArrayRef<Value> inputs);

/// Builds an `oblea.custom`. `gradients`, one for each source, have been built on `standIns`: a
/// variable for each value, and then one for each value's gradient.
mlir::ValueRange buildCustom(DagBuilder &dag, ArrayRef<Value> values, ArrayRef<Value> sources,
                             ArrayRef<Value> standIns, ArrayRef<Value> gradients);

/// The same loop, with what it need not repeat moved out of it, and with `dag.spareTapes`.
SmallVector<Value> rebuildLoop(DagBuilder &dag, ir::RepeatOp loop, ArrayRef<Value> operands);

/// The nodes that `outputs` follow from, in the order of their creation. The search stops at a
/// value that `isLeaf` accepts.
SmallVector<Operation *> nodesBehind(const DagBuilder &dag, ArrayRef<Value> outputs,
                                     llvm::function_ref<bool(Value)> isLeaf);

/// Builds `nodes` again with `into`. An operand that is not in `mapping` is taken as it is.
void copyNodes(DagBuilder &into, ArrayRef<Operation *> nodes, mlir::IRMapping &mapping);

/// Makes an op's body compute `outputs`, which are nodes of `dag`, with the block's arguments in
/// the place of `inputs`. They may follow from nothing else but constants.
void outline(const DagBuilder &dag, Operation *owner, ArrayRef<Value> inputs,
             ArrayRef<Value> outputs);

} // namespace oblea
