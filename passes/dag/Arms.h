// Makes real branches of selects. The costly nodes that only one side of a select on a scalar needs
// become a loop of at most one round, which gradients, batching and planning already know.
//
//   %p = oblea.matmul %x, %w                     %p = oblea.repeat %c (%zeros, %x, %w) {
//   %y = oblea.map select(%c, %p, %x)     =>       %q = oblea.matmul %arg1, %arg2
//                                                  oblea.output %false, %q }
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// An arm is costly if it has a large product or routine. So nothing changes in what `Fuse` takes.
void guardArms(ir::DagOp dag);

} // namespace oblea
