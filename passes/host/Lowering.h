// From host ops to the LLVM dialect, making reference counts and run-time checks explicit.
#pragma once

#include "passes/host/HostModule.h"

namespace oblea::host {

/// Fills in the body of `module.definitionOf(function)`. Fails through `rt::fail`.
LogicalResult lowerFunction(HostModule &module, Operation *function, Heat heat);

} // namespace oblea::host
