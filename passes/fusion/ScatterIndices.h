// A routine reads its operands from memory, so this spares a scatter those that it can do without:
//
//   scatter(x at broadcast(i))     becomes  scatter(x at i), if all lines have the same indices
//   scatter(x at within(i))        becomes  scatter(x at i)
//   scatter_into(zeros, x at i)    becomes  scatter_add(x at i)
//
// `within` is `Prim.within`, which resolves negative indices and clips. Only a CPU's routines do
// that themselves. No rule but those of fusion and planning knows the forms that result.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

LogicalResult simplifyScatters(ir::DagOp dag, bool forGpu);

} // namespace oblea
