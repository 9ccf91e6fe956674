// How a CPU goes through a kernel's points. No choice here changes a bit of the results.
#pragma once

#include "passes/plan/KernelStages.h"

namespace oblea {

struct Traversal {
  Traversal(ir::KernelOp kernel, const KernelStages &stages);

  /// What the code depends on, beyond the kernel's signature.
  std::string key() const;

  /// If not 0, the length of the rows, which is then part of the code: vectors run across them.
  int64_t shortRow = 0;
  /// Loads whose neighbours in memory are in the next row. They are read from a transposed copy of
  /// a few rows, which is made as the tile goes along.
  SmallVector<ir::LoadOp> transposed;
};

} // namespace oblea
