// Derivatives and Vmap, as rewrites of a DAG into the same primitives. What they produce is fused,
// and differentiated again, like anything else.
//
//   %v = oblea.variable 1 = %x
//   %y = oblea.map sin(%v)          =>     %g = oblea.map cos(%x)
//   %g = oblea.gradient %y for(%v)
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

constexpr size_t mostExpandedNodes = 1'500'000;

/// Replaces each `gradient`, `tangent` and `batch` by primitives, innermost first, and then drops
/// the markers. Also guards costly arms. Reports a node that lacks a rule, and a DAG that would
/// outgrow `mostExpandedNodes`.
LogicalResult expandGradients(ir::DagOp dag);

} // namespace oblea
