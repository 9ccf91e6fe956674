// Writes kernels into a `gpu.module`. Each comment names the entries and lists the parameters that
// follow the flag (see `ThreadBuilder`); `Launches.cpp` and `LaunchList.cpp` supply them.
#pragma once

#include "passes/gpu/Mapping.h"

namespace oblea::gpu {

/// All three start with those of `KernelBody`.
/// - `tiles`: team, rows and columns per tile, pitch, kept values, column partials, total partials.
/// - `columns`: threads per column, row tiles, column partials.
/// - `totals`: tiles, total partials.
void lowerLoops(ir::KernelOp kernel, const Variant &variant, Operation *module);
bool needsTiles(const KernelStages &stages);

/// The rows and the columns of a block's part of a product.
inline int64_t productTileSize(int64_t side) { return 16 * side; }
/// `product`: those of `KernelBody`, then m, n, k, the depth of a block of the sum, the batch's
/// extents, and the layouts of the two operands.
void lowerProduct(ir::KernelOp kernel, const Variant &variant, Operation *module);

/// `put`: a value, and the address to store its 64 bits at.
/// `check`: the earlier flag or 0, the condition, and the flag to set. Its own flag is always 0.
void lowerBookkeeping(Operation *module);
/// `copy`: source, target, then the extent and the target's stride for each axis.
void lowerCopy(Type element, int64_t rank, Operation *module);

} // namespace oblea::gpu
