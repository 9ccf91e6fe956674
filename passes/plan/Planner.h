// Makes a plan of a fused DAG, for any target: its steps, their buffers, and where each one lies.
//
//   %1 = oblea.kernel(%x) ...
//   %2 = oblea.kernel(%1) ...
//   oblea.output %2
//
// becomes
//
//     %1 = oblea.kernel(%x) ... {step = #oblea.step<buffers = [0, 1]>}
//     %2 = oblea.kernel(%1) ... {step = #oblea.step<buffers = [1, 2], after = [0]>}
//     oblea.output %2
//   } buffers [argument 0 bytes 64, arena 0 bytes 64, result 0 bytes 64]
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Also moves each check to where it runs, and adds the copies that results and commits need.
/// Reports an op that cannot be a step.
LogicalResult planDag(ir::DagOp dag);

} // namespace oblea
