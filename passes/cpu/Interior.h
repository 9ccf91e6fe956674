// The columns of a row in which no padding shows. There a kernel needs none of its tests of
// positions, and none of its loads is masked.
#pragma once

#include "passes/fusion/KernelStages.h"

namespace oblea {

struct Interior {
  /// It is empty unless the kernel has long rows, most of whose columns it would hold.
  Interior(ir::KernelOp kernel, const KernelStages &stages);

  bool isEmpty() const { return bounds.empty(); }

  /// Each `constant <= index` or `index < constant` whose index steps with the column.
  SmallVector<ir::MapOp> bounds;
  /// Such tests of the row, and what combines them. Where one fails, the row has no interior.
  SmallVector<Operation *> rowTests;
};

} // namespace oblea
