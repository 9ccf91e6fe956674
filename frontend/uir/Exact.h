// Nodes that pin every rounding and the sign of every zero, as the format does. They take 32- and
// 64-bit types.
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea::uir {

/// Removes the first `count` axes by a sum, product or maximum, in row-major order.
Value fold(DagBuilder &dag, ir::ReduceKind kind, Value source, int64_t count);
/// Of two matrices: each product is rounded, and they are folded in order.
Value sequentialMatmul(DagBuilder &dag, Value lhs, Value rhs);
/// `max`, in which 0 beats -0.
Value orderedMax(DagBuilder &dag, Value left, Value right);

} // namespace oblea::uir
