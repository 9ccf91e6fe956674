// Mixed precision, as a rewrite of a DAG that comes after Grad and before fusion.
//
// The specializer asks the policy, and gives its answers to each node that a tensor operation
// builds. Derivatives take them over, and nodes under different answers are never merged.
//
//   %y = oblea.map exp(%x) {precision = #oblea.precision<float16 = ["exp"]>}     of float32
//
// becomes
//
//   %h = oblea.map cast(%x)     to float16
//   %e = oblea.map exp(%h)
//   %y = oblea.map cast(%e)     to float32, if an output or a wide node needs it
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// What a policy is asked about: the float primitives, and `bias`, which is an addition that
/// broadcasts one operand over a matrix product.
ArrayRef<StringRef> castablePrimitives();

/// Applies the answers and removes them, and counts the conversions in the DAG's `casts`.
LogicalResult insertCasts(ir::DagOp dag);

} // namespace oblea
