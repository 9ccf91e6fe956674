// The measures that both halves of fusion's policy go by.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea::fusion {

/// Costs count vector instructions. Reading a full-size value from memory counts for this many.
constexpr int64_t loadCost = 4;
/// Beyond this, writing a value and reading it back beats computing it again.
constexpr int64_t storeCost = 4 * loadCost;
/// Bounds on kernels that nothing promises to be one, which keep compilation linear.
constexpr int64_t longestChain = 96;
constexpr int64_t largestSmall = 4096;

/// The extents of the loops that compute a root.
Shape domainOf(Value root);
/// Whether other axes lie between the reduced ones and a short last one, in a large value.
bool skipsBetweenShortRows(ir::ReduceOp op);
/// Whether `wide` is `narrow` with a last axis (of those that are longer than 1) of this length.
bool addsColumns(ArrayRef<int64_t> narrow, ArrayRef<int64_t> wide, int64_t columns);

} // namespace oblea::fusion
