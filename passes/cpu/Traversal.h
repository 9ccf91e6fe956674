// How a CPU goes through a kernel's points, where that depends on its sizes and strides.
#pragma once

#include "passes/cpu/Interior.h"
#include "passes/cpu/Items.h"

namespace oblea {

struct Traversal {
  /// Each has a file of its name.
  enum Kind : uint8_t { LongRows, ShortRows, TransposedRows };
  /// The tallest tile of `TransposedRows`.
  static constexpr int64_t mostRowsSideBySide = 512;
  /// In elements.
  static constexpr int64_t largestBand = 1 << 22;

  Traversal(ir::KernelOp kernel, const KernelStages &stages);

  /// What the code depends on, beyond the kernel's signature.
  std::string key() const;
  /// Whether the tile function finishes the column reductions, with no partial results.
  bool folds() const { return items && items->folds; }

  Kind kind = LongRows;
  /// For `ShortRows`.
  std::optional<Items> items;
  /// For `LongRows`, the loads whose neighbours in memory are in the next row. They are read from a
  /// transposed copy of a few rows, which is made as the tile goes along.
  SmallVector<ir::LoadOp> transposed;
  /// For `LongRows`, the loads of every second, third or fourth element, which read as many vectors
  /// and drop the rest.
  SmallVector<ir::LoadOp> interleaved;
  /// The column reductions that `sumsColumnsInBlocks`. Nothing else here shows in the results.
  SmallVector<ir::AccumulateOp> blockedColumns;
  /// For `LongRows`.
  Interior interior;
};

} // namespace oblea
