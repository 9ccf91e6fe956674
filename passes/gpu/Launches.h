// From a plan to the launches that carry it out on a GPU.
#pragma once

#include "passes/plan/Planner.h"
#include "runtime/cuda/Program.h"

namespace oblea::gpu {

/// Supplies PTX. `lower` fills a `gpu.module`, and is not called if the key is known. Fails with
/// null.
using ModuleSource = llvm::function_ref<std::shared_ptr<const rt::cuda::Module>(
    const std::string &key, llvm::function_ref<void(Operation *module)> lower)>;

/// The plan's schedule must put every step after the checks that precede it. Fails with null.
std::shared_ptr<const rt::cuda::Program>
describeLaunches(const rt::Plan &plan, const PlanOrigins &origins, ModuleSource modules);

} // namespace oblea::gpu
