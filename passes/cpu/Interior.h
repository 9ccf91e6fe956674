// The columns of a row in which no padding shows and no roll wraps around. There a kernel knows the
// outcome of its tests of positions, and none of its loads is masked or gathered for them.
#pragma once

#include "passes/fusion/KernelStages.h"

namespace oblea {

struct Interior {
  /// It is empty unless the kernel has long rows, most of whose columns it would hold.
  Interior(ir::KernelOp kernel, const KernelStages &stages);

  bool isEmpty() const { return bounds.empty(); }

  /// Whether the interior starts at the bound, or else ends there.
  bool startsAt(ir::MapOp bound) const {
    return (bound.getKind() == ir::MapKind::Le) != failing.contains(bound);
  }

  /// Each `constant <= index` or `index < constant` whose index steps with the column.
  SmallVector<ir::MapOp> bounds;
  /// Those of them that fail in the interior. The others hold there.
  DenseSet<Operation *> failing;
  /// The positions that step with the column in the interior, so that a load reads neighbours.
  DenseSet<Value> steady;
  /// Such tests of the row, and what combines them. Where one fails, the row has no interior.
  SmallVector<Operation *> rowTests;
};

} // namespace oblea
