#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea::gpu {

/// Adds an empty `gpu.module` to `parent`, and loads the dialects that kernels are written in.
Operation *createModule(mlir::ModuleOp parent, StringRef name);

/// The dialects that `createModule` loads.
void registerGpuDialects(mlir::DialectRegistry &registry);

bool holdsGpuCode(mlir::ModuleOp parent);

/// Replaces each `gpu.module` in `parent` by its contents, in the LLVM and NVVM dialects.
LogicalResult convertToNvvm(mlir::ModuleOp parent);

} // namespace oblea::gpu
