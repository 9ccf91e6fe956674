// Under `Fuse`, replaces a gradient's loops by their rounds, so that they can be one kernel with
// the bits that they have without `Fuse`. An elementwise loop stays, for Iterate.h.
//
//   %y, %t = oblea.repeat %true (%x, %empty) {        %a = oblea.map sin(%x)
//     %n = oblea.map sin(%now)                   =>   %y = oblea.map sin(%a)
//     %more = oblea.push %tape, %now
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Leaves alone a loop whose rounds do not follow from constants, unless it has at most one.
LogicalResult unrollLoops(ir::DagOp dag);

} // namespace oblea
