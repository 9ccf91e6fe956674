// What the CPU's and the GPU's back ends both do with a module.
#pragma once

#include "jit/engine/Options.h"
#include "mlir-dialects/Dialect.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace oblea {

/// Lists our targets in LLVM's registry, once and together, so that it never changes while another
/// thread searches it. Only the native one is ready for use afterwards.
void registerTargets();

/// From the LLVM dialect to LLVM's IR for this machine.
llvm::Expected<std::unique_ptr<llvm::Module>> translate(mlir::ModuleOp module,
                                                        llvm::LLVMContext &into,
                                                        llvm::TargetMachine &machine, bool verify);

/// Kernels carry their own vectors and unrolling, so this only cleans up and hoists.
void optimize(llvm::Module &module, llvm::TargetMachine &machine);

llvm::SmallVector<char, 0> generate(llvm::Module &module, llvm::TargetMachine &machine,
                                    llvm::CodeGenFileType type);

/// Separate operations are never contracted into a multiply-add.
llvm::TargetOptions strictArithmetic();

} // namespace oblea
