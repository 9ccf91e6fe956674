#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Rewrites the products and means that kernels do not compute as they stand, and erases dead
/// nodes.
LogicalResult decomposeReductions(ir::DagOp dag, bool forGpu);

} // namespace oblea
