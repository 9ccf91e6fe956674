// Under `Fuse`, replaces each loop by its rounds, so that they can be one kernel. The specializer
// leaves a loop there only for a gradient, which then has the bits that it has without `Fuse`.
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
