// Maps kernels to explicit vector loops, as functions of type `rt::TileFunction`.
#pragma once

#include "passes/scalar/ScalarEmitter.h"

namespace oblea {

/// Adds to `module` those of `NAME.tile`, `NAME.columns` and `NAME.totals` that the kernel needs.
void lowerKernel(ir::KernelOp kernel, mlir::ModuleOp module, StringRef name,
                 const CpuTarget &target);

/// The width in elements of the register tile that wastes least on a product of this many columns.
int64_t productWidth(Type element, int64_t columns, const CpuTarget &target);
/// Adds `NAME.tile`, which takes an `rt::ProductTile`.
void lowerProductTile(Type element, int64_t width, mlir::ModuleOp module, StringRef name,
                      const CpuTarget &target);

} // namespace oblea
