// A factor whose rows are shifted and partly hidden runs of memory, as the windows of a convolution
// with a stride of 1 are. The first strip's tiles pack it with masked loads, between their
// multiply-adds. With a larger stride, the few rows of which all others are shifts are first copied
// into such runs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace oblea::rt {

struct MatmulStep;

/// Generated code knows this layout.
struct WindowRow {
  /// In bytes, from the matrix to where the row's first column would be.
  int64_t offset;
  /// Where its bits start in `WindowTable::shown`.
  int64_t bits;
};

struct WindowTable {
  std::vector<WindowRow> rows;
  /// A bit for each column, and then zeros for a tile's width. Rows that show the same share them.
  std::vector<uint8_t> shown;
  /// If there are any: where the rows start that are copied, in elements. The offsets of `rows`
  /// then count from the first copy.
  std::vector<int64_t> copied;
};

/// Of the product's second factor. Null if that is not of this kind, or the table would be large.
std::shared_ptr<const WindowTable> tabulateWindows(const MatmulStep &step);

/// So many bytes of each, whose offsets count from `first`.
void prefetchRows(std::span<const WindowRow> rows, const char *first, int64_t bytes);

/// Of the copied rows of one matrix of the stack.
int64_t copiedBytes(const MatmulStep &step);
/// Makes those of all matrices, one after another.
void copyWindowRows(const MatmulStep &step, char *const *buffers, char *target, int workers);

} // namespace oblea::rt
