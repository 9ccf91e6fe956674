#pragma once

#include "mlir-dialects/Dialect.h"

namespace mlir {
class ConversionTarget;
class LLVMTypeConverter;
class RewritePatternSet;
} // namespace mlir

namespace oblea {

/// Loads the dialects that generated code is written in.
void loadCodeDialects(mlir::MLIRContext &context);

/// Converts the `scf`, `cf`, `arith`, `math` and `vector` ops inside the module's `llvm.func`s.
LogicalResult convertToLlvmDialect(mlir::ModuleOp module);

/// The same, together with a target's own patterns.
LogicalResult convertCode(Operation *module, mlir::LLVMTypeConverter &converter,
                          const mlir::ConversionTarget &target, mlir::RewritePatternSet &&patterns);

} // namespace oblea
