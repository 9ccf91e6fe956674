// A product's last few columns, which would fill little of a vector. They are computed as the
// transpose, by a thin tile whose vectors run down the rows of A. The bits are the same.
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea::rt {

class LastColumns {
public:
  static int64_t scratchBytes(const MatmulStep &step, int64_t rows);

  /// For `rows` rows from `row` on, of the product of two matrices of the step's factors.
  LastColumns(const MatmulStep &step, const char *a, const char *b, int64_t row, int64_t rows,
              char *scratch);

  /// Adds one block of the inner dimension, or starts with the first.
  void multiply(int64_t from, int64_t depth);
  /// Of `count` rows from the one with this number among its own. `pitch` counts elements.
  void copyTo(char *target, int64_t pitch, int64_t first, int64_t count) const;

private:
  const MatmulStep &step;
  int64_t item;
  const char *a;
  const char *b;
  /// The rows that it computes, of which the first `extra` only fill a tile.
  int64_t firstRow;
  int64_t rows;
  int64_t extra;
  char *packed;
  /// Each column has one row here, of whole tiles.
  char *sums;
};

} // namespace oblea::rt
