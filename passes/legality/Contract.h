// Holds the fuser to the promises of `Fuse`, whatever got past the earlier checks.
//
//   oblea.dag @f(...) contract fused {
//     %0 = oblea.scan %x axis 0         =>   error: TRANSFORM_NOT_FUSIBLE
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// A fused DAG with a `contract` may hold nothing but loops, which store only its results and those
/// of reductions.
LogicalResult verifyContract(ir::DagOp dag);

} // namespace oblea
