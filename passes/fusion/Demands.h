// How much of each node anything depends on. A reduction or a product with lengths needs no more of
// its operands than that, so a kernel that stores one of them can stop there too.
#pragma once

#include "passes/dag/Lengths.h"

namespace oblea::fusion {

/// For each axis that is longer than 1: the scalar that holds its length, or null for all of it.
/// Empty in place of all null.
using Limits = SmallVector<Value, 2>;

Limits limitsFrom(mlir::ValueRange lengths, ArrayRef<int64_t> shape);

/// Of the nodes that have any. Each length comes before its node.
DenseMap<Value, Limits> findDemands(mlir::Block &block);

} // namespace oblea::fusion
