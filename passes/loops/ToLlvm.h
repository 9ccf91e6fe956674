// The last step before LLVM's own, by MLIR's patterns.
//
//   scf.for %i = %0 to %n step %4 {           llvm.br ^test(%0)
//     %1 = arith.addi %i, %2            =>  ^test(%i): llvm.cond_br ...
//   }                                       ^body: %1 = llvm.add %i, %2
#pragma once

#include "mlir-dialects/Dialect.h"

namespace mlir {
class ConversionTarget;
class LLVMTypeConverter;
class RewritePatternSet;
} // namespace mlir

namespace oblea {

/// Marks an LLVM function with scalar loops that LLVM should try to vectorize.
constexpr llvm::StringLiteral vectorizeAttribute = "oblea-vectorize";

/// Loads the dialects that generated code is written in.
void loadCodeDialects(mlir::MLIRContext &context);
void registerCodeDialects(mlir::DialectRegistry &registry);

/// Converts the `scf`, `cf`, `arith` and `vector` ops inside the module's `llvm.func`s.
LogicalResult convertToLlvmDialect(mlir::ModuleOp module);

/// The same, together with a target's own patterns.
LogicalResult convertCode(Operation *module, mlir::LLVMTypeConverter &converter,
                          const mlir::ConversionTarget &target, mlir::RewritePatternSet &&patterns);

} // namespace oblea
