// Whether a `@Pullback` rule is linear in the gradients, as forward mode needs to transpose it.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// False if the rule tests the gradients, or does anything else to them that is not plainly linear.
bool isTransposable(ir::CustomOp op);

} // namespace oblea
