// The run-time description of one op of a fused DAG.
#pragma once

#include "passes/fusion/KernelStages.h"
#include "passes/plan/Planner.h"

namespace oblea {

/// Without its buffers. Null if its code could not be made.
std::optional<rt::Step> describeKernel(ir::KernelOp kernel, const KernelStages &stages,
                                       CodeSource &code, const CpuTarget &target);
rt::Step describeRoutine(Operation *op);

} // namespace oblea
