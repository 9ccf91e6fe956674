// The tiles of kernels. Together with the order inside a tile, those of a reduction are its tree,
// so they depend on the reduced value's shape and on nothing else.
#pragma once

#include "runtime/system/BufferPool.h"

#include <algorithm>

namespace oblea::rt {

/// Splits a kernel's domain, seen as groups x rows x columns, into tiles.
struct Tiling {
  int64_t groups = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t rowsPerTile = 1;
  int64_t columnsPerTile = 1;

  int64_t rowTiles() const { return divideUp(rows, rowsPerTile); }
  int64_t columnTiles() const { return divideUp(columns, columnsPerTile); }
  bool operator==(const Tiling &) const = default;
};

constexpr int64_t elementsPerTile = 8192;
/// A reduction has at most this many tiles down its rows, and across its columns.
constexpr int64_t mostRowTiles = 64;
constexpr int64_t mostColumnTiles = 256;
constexpr int64_t fewestRowsPerColumnTile = 32;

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
  return std::min(rows, std::max({divideUp(elementsPerTile, columns), divideUp(rows, mostRowTiles),
                                  fewestRowsPerColumnTile}));
}

/// A few long rows are cut into pieces, so that all threads get some.
inline Tiling totalTiling(int64_t rows, int64_t columns) {
  Tiling tiling{1, rows, columns, rowsPerColumnTile(rows, columns), columns};
  if (rows < mostRowTiles) {
    tiling.rowsPerTile = std::min(rows, divideUp(elementsPerTile, columns));
    tiling.columnsPerTile =
        std::min(columns, roundUp(divideUp(columns, mostColumnTiles), elementsPerTile));
  }
  return tiling;
}

} // namespace oblea::rt
