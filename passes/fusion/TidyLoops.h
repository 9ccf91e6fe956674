// Prepares loops for fusion, once no gradient is left to ask for anything that they carry.
//
//   %v = oblea.broadcast %b                          %y = oblea.repeat %go (%x, %b) {
//   %y, %unused = oblea.repeat %go (%x, %n, %v)  =>    %v = oblea.broadcast %arg1
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Drops what loops carry in vain, and moves views and formulas for their positions into the bodies
/// that read them.
void tidyLoops(ir::DagOp dag);

} // namespace oblea
