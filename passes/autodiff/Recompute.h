// `@Recompute`: the backward pass takes the derivatives of a function's nodes from copies of them.
// The copies come late in the program, so the first nodes' memory is free by then.
//
//   %p = oblea.matmul %x, %w {recompute = 1}     %q = oblea.matmul %x, %w {again = 9}
//   %y = oblea.map sin(%p) {recompute = 1}       %g = oblea.map chain(%gy, cos(%q))
#pragma once

#include "mlir/IR/IRMapping.h"
#include "passes/dag/DagBuilder.h"

namespace oblea {

class Recomputation {
public:
  /// The node whose rule to ask: a copy of `op` if that is marked, and else `op`.
  Operation *standInFor(DagBuilder &dag, Operation *op);

private:
  struct Call {
    mlir::Attribute mark;
    mlir::IRMapping copies;
  };
  DenseMap<mlir::Attribute, Call> calls;
};

} // namespace oblea
