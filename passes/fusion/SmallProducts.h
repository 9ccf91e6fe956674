// Many rows times small matrices would leave most of a register tile empty, and cost a call for
// each matrix. On a CPU such a product is a formula in an ordinary kernel, with the tile's bits:
//
//   matmul(a, b)[i, j]   becomes   multiplyAdd(a[i, 1], b[1, j], multiplyAdd(a[i, 0], b[0, j], 0))
#pragma once

#include "passes/fusion/Draft.h"

namespace oblea::fusion {

bool isSmallProduct(ir::MatmulOp op, ArrayRef<Factor> factors);

/// The bases of the factors are the draft's first two inputs.
Value draftSmallProduct(Draft &draft, ir::MatmulOp op, ArrayRef<Factor> factors);

} // namespace oblea::fusion
