// Groups a DAG's primitives into kernels. One fuser serves eager operations, Fuse, Jit and Grad.
//
//   %a = oblea.map mul(%x, %x)               %s = oblea.kernel(%x) over [1000] {
//   %s = oblea.reduce sum %a axes 0 to 1  =>   %0 = oblea.load 0 at [1] + 0
//                                              %1 = oblea.map mul(%0, %0)
//                                              %2 = oblea.accumulate sum total %1
//                                              oblea.store %2 to 0 at [0]
//                                            }
#pragma once

#include "mlir-dialects/Dialect.h"
#include "passes/fusion/FusionOptions.h"

namespace oblea {

constexpr size_t mostFusedValues = 1'000'000;

/// Leaves only kernels, routines, nodes with regions, and reshapes between them, in an order that
/// can be run. Gives how many nodes it visited, which grows linearly with the DAG. Reports a node
/// that no kernel can compute, and kernels that would hold more than `mostFusedValues`.
mlir::FailureOr<size_t> fuse(ir::DagOp dag, const FusionOptions &options);

} // namespace oblea
