// Maps kernels to explicit vector loops, as functions of type `rt::TileFunction`.
#pragma once

#include "passes/scalar/ScalarEmitter.h"
#include "runtime/plan/Plan.h"

namespace oblea {

/// Adds to `module` those of `NAME.tile`, `NAME.columns` and `NAME.totals` that the kernel needs.
void lowerKernel(ir::KernelOp kernel, mlir::ModuleOp module, StringRef name,
                 const CpuTarget &target);

/// Of a vector of float32 or float64.
int64_t lanesFor(Type element, const CpuTarget &target);
/// The register tile that wastes least on a product of this size.
rt::TileShape chooseProductTile(Type element, int64_t rows, int64_t columns,
                                const CpuTarget &target);
/// The same for one that has an `rt::WindowTable`.
rt::TileShape chooseWindowTile(Type element, int64_t rows, int64_t columns,
                               const CpuTarget &target);
/// The `rowsAhead` that suits a tile.
int64_t rowsAheadOf(Type element, rt::TileShape shape, const CpuTarget &target);
/// Adds `NAME.tile`, which takes an `rt::ProductTile`.
void lowerProductTile(Type element, rt::TileShape shape, mlir::ModuleOp module, StringRef name,
                      const CpuTarget &target);

/// The same two for a thin product. The first gives nothing for any other.
std::optional<rt::TileShape> chooseThinTile(const rt::MatmulStep &step, ir::ProductOp product,
                                            const CpuTarget &target);
/// For `rt::LastColumns`, if that pays.
std::optional<rt::TileShape> chooseLastTile(const rt::MatmulStep &step, ir::ProductOp product,
                                            const CpuTarget &target);
void lowerThinTile(const rt::MatmulStep &step, ir::ProductOp product, mlir::ModuleOp module,
                   StringRef name, const CpuTarget &target);

} // namespace oblea
