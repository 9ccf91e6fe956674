#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea::gpu {

/// Adds an empty `gpu.module` to `parent`, and loads the dialects that kernels are written in.
Operation *createModule(mlir::ModuleOp parent, StringRef name);

/// Leaves only the LLVM and NVVM dialects in a `gpu.module`.
LogicalResult convertToNvvm(Operation *module);

} // namespace oblea::gpu
