#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Loads the dialects that generated code is written in.
void loadCodeDialects(mlir::MLIRContext &context);

/// Converts the `scf`, `cf`, `arith`, `math` and `vector` ops inside the module's `llvm.func`s.
LogicalResult convertToLlvmDialect(mlir::ModuleOp module);

} // namespace oblea
