// Copies a block of a product's factor into the form that the register tile reads. On the way it
// widens narrow elements, and unfolds the windows of a convolution.
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea::rt {

/// The most rows or columns that are packed at once.
constexpr int64_t longestPackedSide = 512;

struct Packed {
  /// Element (row, column) of the block goes to
  /// `target[column / width * rows * pitch + row * pitch + column % width]`. Up to the next
  /// multiple of 64 bytes that fits in `width`, zeros may follow the last column.
  char *target;
  DType type;
  int64_t width;
  int64_t pitch;
  int64_t firstRow;
  int64_t rows;
  int64_t firstColumn;
  int64_t columns;
};

/// `matrix` is the first element of one matrix of the factor.
void pack(const Packed &block, const MatrixOperand &factor, const char *matrix);

/// The first element of the matrix with this number in a product's first or second factor.
const char *matrixOf(const MatmulStep &step, char *const *buffers, int factor, int64_t number);

} // namespace oblea::rt
