// Under `Fuse`, each step of a stencil would compute the steps before it again for each neighbour.
// Where that is far more work than storing them, a result is computed a block of rows at a time,
// and the steps are stored for that block and its margins alone.
//
//   %y = f(%x)                            %z = oblea.repeat ... {
//   %z = %y[:-1] + %y[1:]       =>          %y = f(%x[s : s + 9])
//                                           oblea.update %z with %y[:-1] + %y[1:] at (%s)
//                                         } {blocks}
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Marks such a loop, whose body may store what it likes.
constexpr llvm::StringLiteral blocksName = "blocks";

LogicalResult computeInBlocks(ir::DagOp dag);

} // namespace oblea
