// The one order of the passes. The engine runs its three parts at different times: the first on new
// source, the second at each call that has no plan, and the third for each kernel that is in no
// cache. `--oblea-pipeline` runs them back to back.
#pragma once

#include "mlir/Pass/PassManager.h"
#include "passes/Environment.h"
#include "passes/fusion/FusionOptions.h"

namespace oblea {

// Each takes a manager of modules.

void addCheckStages(mlir::OpPassManager &passes, Environment &environment);
/// From host code to a planned DAG. `entry` and `shapes` are the options of `oblea-specialize`.
void addPlanStages(mlir::OpPassManager &passes, Environment &environment,
                   const FusionOptions &fusion, StringRef entry = "",
                   ArrayRef<std::string> shapes = {});
/// From there to the LLVM dialect.
void addCodeStages(mlir::OpPassManager &passes, Environment &environment, bool forGpu,
                   StringRef cpu = "");

/// Makes each pass and the whole pipeline available by name.
void registerPipeline(Environment &environment);

} // namespace oblea
