// Where a matrix product finds its operands. It looks through the views that strides can express,
// so neither the windows of a convolution nor its padding are ever stored:
//
//   matmul(w, reshape(permute(unfold(unfold(pad(pad(x)))))))   reads x, with jumps and pads
#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/plan/Plan.h"

namespace oblea::fusion {

/// An operand as a view of something that is or can be in memory.
struct Factor {
  Value base;
  /// The offset, then one stride per axis.
  Shape layout;
  /// The base is an input, as it lies in memory; else it is stored in row-major order.
  bool inPlace = false;
  std::vector<rt::Jump> rowJumps;
  std::vector<rt::Jump> columnJumps;
  std::vector<rt::MatrixPad> pads;
};

/// Only a CPU's products have jumps and pads.
Factor findFactor(ir::MatmulOp op, unsigned operand, bool forGpu);

/// Sets the `jumps` and the `pads` of a product, where it has any.
void describeSides(ir::ProductOp product, ArrayRef<Factor> factors);

} // namespace oblea::fusion
