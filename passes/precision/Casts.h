// Mixed precision, as a rewrite of a DAG that comes after Grad and before fusion.
//
// The specializer asks the policy, and leaves its answers in the location of each node that a
// tensor operation builds. Derivatives take their primitive's location, so they are ruled by the
// same answers, and nodes under different answers are never merged.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// What a policy is asked about: the float primitives, and `bias`, which is an addition that
/// broadcasts one operand over a matrix product.
ArrayRef<StringRef> castablePrimitives();

/// Applies the answers and removes them. Returns how many conversions that has put into the DAG.
int64_t insertCasts(ir::DagOp dag);

} // namespace oblea
