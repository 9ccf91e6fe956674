// Makes real branches of selects. The costly nodes that only one side of a select on a scalar needs
// become a loop of at most one round, which gradients, batching and planning already know.
//
//   %p = oblea.matmul %x, %w                     %y = oblea.repeat %c (%x, %w) {
//   %y = oblea.map select(%c, %p, %x)     =>       %p = oblea.matmul %arg0, %arg1
//                                                  oblea.output %false, %p }
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

void guardArms(ir::DagOp dag);

} // namespace oblea
