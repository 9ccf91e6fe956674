#pragma once

#include "jit/engine/Options.h"
#include "mlir/Pass/PassManager.h"

namespace oblea {

/// Has the passes that plan a DAG print it at the stage that the options ask for, if any. A line of
/// `// -----` comes before each dump, as `oblea-opt --split-input-file` expects.
void addDumps(mlir::PassManager &passes, const EngineOptions &options, bool &hasDumped);

} // namespace oblea
