// The lengths of a reduction or a product: how much of each axis it works on in this call. A list
// of them has one for each axis, or is empty.
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

/// Whether the length may be less than the extent.
bool isOpen(Value length, int64_t extent);

/// Empty unless the op is a reduction or a product that has some.
mlir::ValueRange lengthsOf(Operation *op);
/// Of a product's operand, from those of [..., m, n, k].
SmallVector<Value> lengthsOfFactor(mlir::ValueRange lengths, unsigned operand);

/// True for the elements that lie within the lengths, which may be tensors that broadcast to
/// `shape`. So does the result.
Value isWithin(DagBuilder &dag, ArrayRef<int64_t> shape, mlir::ValueRange lengths);
/// The value, with `fill` beyond the lengths.
Value fillBeyond(DagBuilder &dag, Value value, mlir::ValueRange lengths, double fill = 0);
/// How many elements the axes in [first, last) hold within the lengths, as that type.
Value countWithin(DagBuilder &dag, mlir::ValueRange lengths, int64_t first, int64_t last,
                  Type element);

/// A matrix times a stack of thin ones is one product, with those side by side. Plans with and
/// without lengths must agree on when, since with single columns that changes the bits.
constexpr int64_t sideBySideRatio = 4;
inline bool goesSideBySide(int64_t rows, int64_t depth, int64_t columns) {
  return sideBySideRatio * columns <= std::min(rows, depth);
}

/// No sum and no extreme is -0. This gives one of a single element the same bits, whether or not
/// its length is known to be 1.
Value withoutMinusZero(DagBuilder &dag, Value value);

// These go through the whole of their operands, and need no op with lengths. They add in the order
// of the whole.

Value reduceMasked(DagBuilder &dag, ir::ReduceKind kind, Value source, int64_t first, int64_t last,
                   mlir::ValueRange lengths);
Value matmulMasked(DagBuilder &dag, ir::MatmulOp like, Value lhs, Value rhs,
                   mlir::ValueRange lengths);

/// Whether that gives the same bits on a CPU, for any lengths from 2 on. The lists are by axis.
bool addsAlikeMasked(ArrayRef<int64_t> shape, ArrayRef<bool> isOpen, ArrayRef<bool> isReduced);
/// The same on a GPU, where the length of a row decides who adds what.
bool addsAlikeMaskedOnGpu(ArrayRef<int64_t> shape, ArrayRef<bool> isOpen, ArrayRef<bool> isReduced);

} // namespace oblea
