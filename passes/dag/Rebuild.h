#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

using Rebuilt = mlir::FailureOr<SmallVector<Value>>;

/// Gives the new results of a node, from its new operands; or reports an error.
using Rewrite = llvm::function_ref<Rebuilt(DagBuilder &, Operation *, ArrayRef<Value>)>;

/// Gives the operand of an output or an effect, from the old one and its new value.
using Finish = llvm::function_ref<Value(DagBuilder &, Value, Value)>;

/// Builds a DAG anew, node by node, which also merges the nodes that have become equal. A node's
/// regions are rebuilt before it is. After a failure the DAG is only fit to be erased.
LogicalResult rebuildDag(mlir::Region &region, Rewrite rewrite, Finish finish = {});

/// Whether any op of a DAG, or of its nodes' regions, is such a one.
inline bool hasNode(mlir::Region &region, llvm::function_ref<bool(Operation *)> isWanted) {
  return llvm::any_of(region.front(), [&](Operation &op) {
    return isWanted(&op) || llvm::any_of(op.getRegions(), [&](mlir::Region &inner) {
             return hasNode(inner, isWanted);
           });
  });
}

} // namespace oblea
