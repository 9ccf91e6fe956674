// LU and its solvers for matrices so small that Eigen would spend its time on allocating.
#pragma once

#include "runtime/numeric/Matrix.h"

namespace oblea::rt::numeric {

/// Has `lu`, `luSolve` and `luSolveTransposed` for matrices of this order. Null if it is too large.
const Factorizations *smallFactorizations(int64_t order);

} // namespace oblea::rt::numeric
