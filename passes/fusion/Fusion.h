// Groups a DAG's primitives into kernels. One fuser serves eager operations, Fuse, Jit and Grad.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "passes/fusion/FusionOptions.h"

namespace oblea {

constexpr size_t mostFusedValues = 1'000'000;

/// Leaves only inputs, kernels, routines, and reshapes between them, in an order that can be run.
/// Returns how many nodes it visited, which grows linearly with the DAG; or null, leaving the DAG
/// as it was, if the kernels would hold more than `mostFusedValues`.
std::optional<size_t> fuse(ir::DagOp dag, const FusionOptions &options);

/// Checks that a fused DAG keeps the promises of `Fuse`: it stores only its results and those of
/// reductions, and holds nothing but kernels.
LogicalResult verifyContract(ir::DagOp dag);

/// Whether the op runs as a step of its own, on row-major operands.
inline bool isRoutine(Operation *op) {
  return isa<ir::ConcatOp, ir::ScanOp, ir::ArgsortOp, ir::ScatterAddOp>(op);
}

/// The value whose memory a reshape shares.
inline Value throughReshapes(Value value) {
  while (auto reshape = value.getDefiningOp<ir::ReshapeOp>())
    value = reshape.getSource();
  return value;
}

/// A rough count of the vector instructions that a primitive takes.
int64_t costOf(ir::MapOp op);

} // namespace oblea
