// How a kernel's domain is laid over threads.
//
// A block takes one tile at a time. Its threads form teams, each of which takes every so-manieth
// row, and in which each thread takes a strip of consecutive columns at a time. The team's size and
// the tiles that matter to a reduction follow from the shape alone, so fusion moves no bits.
#pragma once

#include "passes/fusion/KernelStages.h"
#include "runtime/plan/Plan.h"

namespace oblea::gpu {

/// What a kernel's code depends on, beyond its `KernelSignature`.
struct Variant {
  /// By input: it is a scalar of the prologue, and is passed by value.
  SmallVector<bool> byValue;
  /// The parameters are too many to pass, and are constants in the code.
  bool baked = false;
  /// What a thread keeps from pass to pass, or from row to row, fits in shared memory.
  bool onChip = true;
  /// For a product, the rows and the columns of each thread's piece of the result.
  int64_t side = 0;
};

struct Mapping {
  int64_t team = 1;
  rt::Tiling tiling;
  /// The elements in each row of kept values, and the bytes in all of them.
  int64_t pitch = 0;
  int64_t keptBytes = 0;

  int64_t tiles() const { return tiling.groups * tiling.rowTiles() * tiling.columnTiles(); }
};

/// The stages in which no value is loaded or computed twice.
KernelStages stagesOf(ir::KernelOp kernel);
Mapping mapKernel(ir::KernelOp kernel, const KernelStages &stages);

/// The columns in a strip.
int64_t stripWidth(ir::KernelOp kernel, const KernelStages &stages);

/// The values that passes recall and then the column reductions, each with the bytes per element of
/// those before it; and those of all.
struct KeptRows {
  explicit KeptRows(const KernelStages &stages);

  DenseMap<Operation *, int64_t> before;
  int64_t bytes = 0;
};

} // namespace oblea::gpu
