// The tiles of reductions. Together with the order inside a tile, they are the reduction tree, so
// they depend on the reduced value's shape and on nothing else.
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea {

constexpr int64_t elementsPerTile = 8192;
/// On a GPU, a total cuts longer rows into pieces however many there are.
constexpr int64_t longestGpuTotalRow = 8192;

/// From this many rows on, a CPU kernel may have code of its own.
constexpr int64_t manyRows = 2048;
constexpr int64_t longestShortRow = 16;
constexpr int64_t rowsPerColumnBlock = 16;

/// Whether a CPU adds a block of rows in float32 before it widens their sum. Short rows have their
/// float64 sums in registers, where those cost little.
inline bool sumsColumnsInBlocks(int64_t rows, int64_t columns) {
  return rows >= manyRows && columns > longestShortRow;
}

inline int64_t rowsPerColumnTile(int64_t rows, int64_t columns) {
  return std::min(rows, std::max({rt::divideUp(elementsPerTile, columns), rt::divideUp(rows, 64),
                                  int64_t{32}}));
}

/// A few long rows are cut into pieces, so that all threads get some.
inline rt::Tiling totalTiling(int64_t rows, int64_t columns) {
  rt::Tiling tiling{1, rows, columns, rowsPerColumnTile(rows, columns), columns};
  if (rows < 64) {
    tiling.rowsPerTile = std::min(rows, rt::divideUp(elementsPerTile, columns));
    tiling.columnsPerTile =
        std::min(columns, rt::roundUp(rt::divideUp(columns, 256), elementsPerTile));
  }
  return tiling;
}

} // namespace oblea
