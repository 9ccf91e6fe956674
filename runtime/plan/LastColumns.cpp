#include "runtime/plan/LastColumns.h"

#include "runtime/plan/Panels.h"

#include <cstring>

namespace oblea::rt {

int64_t LastColumns::scratchBytes(const MatmulStep &step, int64_t rows) {
  return step.last ? roundUp((productBlockLimit + roundUp(rows, step.lastShape.width)) *
                                 step.lastShape.height * byteSize(step.type),
                             256)
                   : 0;
}

LastColumns::LastColumns(const MatmulStep &step, const char *a, const char *b, int64_t row,
                         int64_t rows, char *scratch)
    : step(step), item(byteSize(step.type)), a(a), b(b),
      firstRow(std::clamp<int64_t>(row + rows - step.lastShape.width, 0, row)),
      rows(std::max(rows, step.lastShape.width)), extra(row - firstRow), packed(scratch),
      sums(scratch + productBlockLimit * step.lastShape.height * item) {}

void LastColumns::multiply(int64_t from, int64_t depth) {
  int64_t count = step.lastShape.height;
  int64_t width = step.lastShape.width;
  pack({packed, step.type, count, count, from, depth, step.n - count, count}, step.b, b);
  int64_t rowBytes = step.a.rowStride * item;
  int64_t steps = divideUp(depth, width);
  ThinTile thin{.product = {.depth = depth,
                            .a = packed,
                            .aStride = count * item,
                            .bStride = rowBytes,
                            .cStride = roundUp(rows, width) * item,
                            .mode = from == 0 ? ProductTile::Overwrite : ProductTile::Accumulate},
                .steps = steps,
                .skip = rowBytes - steps * width * item};
  ProductTile &tile = thin.product;
  for (int64_t column = 0; column < count; ++column)
    tile.aRowOffsets[column] = column * item;
  // The last tile moves up until it ends where the rows do.
  for (int64_t i = 0; i < rows; i += width) {
    tile.b = a + (firstRow + std::min(i, rows - width)) * rowBytes + from * item;
    tile.c = sums + i * item;
    tile.ahead = tile.b + width * rowBytes;
    thin.stepsLeft = steps;
    step.last->tile(nullptr, nullptr, reinterpret_cast<const Tile *>(&thin));
  }
}

void LastColumns::copyTo(char *target, int64_t pitch, int64_t first, int64_t count) const {
  int64_t width = step.lastShape.width;
  int64_t padded = roundUp(rows, width);
  for (int64_t i = 0; i < count; ++i) {
    int64_t at = extra + first + i;
    at += at < padded - width ? 0 : padded - rows;
    for (int64_t column = 0; column < step.lastShape.height; ++column) {
      char *to = target + (i * pitch + column) * item;
      const char *from = sums + (column * padded + at) * item;
      item == 4 ? std::memcpy(to, from, 4) : std::memcpy(to, from, 8);
    }
  }
}

} // namespace oblea::rt
