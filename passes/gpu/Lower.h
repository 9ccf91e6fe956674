// Writes kernels into a `gpu.module`. Each comment names the entry and lists the parameters that
// follow the flag (see `ThreadBuilder`); `Launches.cpp` and `LaunchList.cpp` supply them.
#pragma once

#include "passes/gpu/ProductMapping.h"

namespace oblea::gpu {

// These start with the parameters of `KernelBody`. A kernel with limits gets the numbers for its
// bounds, and works out its own.

/// `tiles`: team, rows per tile, row tiles, column tiles; then the rows' partials and results, the
/// columns' partials, and the totals'. Unless rows are split, it runs all the passes.
void lowerTiles(ir::KernelOp kernel, const Variant &variant, size_t pass, Operation *module);
/// `rows`, `columns` and `totals`: threads per result, parts, results, partials. `rows` also takes
/// the rows' results, and after the last pass stores what is the same along a row.
void lowerRows(ir::KernelOp kernel, const Variant &variant, size_t pass, Operation *module);
void lowerColumns(ir::KernelOp kernel, const Variant &variant, Operation *module);
void lowerTotals(ir::KernelOp kernel, const Variant &variant, Operation *module);
/// `scalars`, for a kernel without a loop.
void lowerScalars(ir::KernelOp kernel, const Variant &variant, Operation *module);

/// `product`, `halves` and `parts`: m, n, k, the depth of a block of the sum and of a part, the
/// number of parts, their sums, the batch's extents, and the layouts of the two operands.
void lowerProduct(ir::KernelOp kernel, const Variant &variant, const ProductTile &tile,
                  Operation *module);
void lowerHalfProduct(ir::KernelOp kernel, const Variant &variant, const ProductTile &tile,
                      Operation *module);
void lowerProductParts(ir::KernelOp kernel, const Variant &variant, Operation *module);

// These do not.

/// `put`: a value, and the address to store its 64 bits at.
/// `check`: the earlier flag or 0, the condition, and the flag to set. Its own flag is always 0.
void lowerBookkeeping(Operation *module);
/// `copy`: source, target, then the extent and the target's stride for each axis.
void lowerCopy(Type element, int64_t rank, Operation *module);
/// From row-major elements to a target with these strides. Each thread should get this many.
constexpr int64_t copiesPerThread = 8;
void emitCopy(ThreadBuilder &code, Type element, Value source, Value target,
              ArrayRef<Value> extents, ArrayRef<Value> strides);

} // namespace oblea::gpu
