// The passes of Passes.td. Each environment must outlive its pass.
#pragma once

#include "mlir/Pass/Pass.h"
#include "passes/Environment.h"
#include "passes/fusion/FusionOptions.h"

namespace oblea {

using PassPointer = std::unique_ptr<mlir::Pass>;

PassPointer createCheckPass(Environment &environment);
PassPointer createLowerHostPass(Environment &environment);
PassPointer createSpecializePass(Environment &environment, StringRef entry = "",
                                 ArrayRef<std::string> shapes = {});
PassPointer createGradPass();
PassPointer createAutocastPass();
PassPointer createFusePass(const FusionOptions &options = {});
PassPointer createVerifyContractPass();
PassPointer createPlanPass();
PassPointer createLowerKernelsPass(Environment &environment, StringRef cpu = "");
PassPointer createLowerGpuPass(Environment &environment);
/// Loading the GPU's dialects takes time, so the engine says when it can do without.
PassPointer createToLlvmPass(bool mayMeetGpuCode = true);

} // namespace oblea
