#include "runtime/plan/Panels.h"

#include "runtime/system/Unaligned.h"

#include <bit>
#include <cstring>
#include <optional>
#include <utility>

namespace oblea::rt {
namespace {

/// Where some consecutive rows or columns lie, in elements from the start of their matrix.
struct Side {
  Side(int64_t first, int64_t count, int64_t stride, std::span<const Jump> jumps)
      : first(first), count(count), stride(stride),
        run(jumps.empty() ? INT64_MAX : jumps.front().every) {
    int64_t offset = first * stride;
    std::fill_n(offsets.data(), count, stride);
    for (auto [every, by] : jumps) {
      offset += first / every * by;
      for (int64_t i = every - first % every; i < count; i += every)
        offsets[i] += by;
    }
    offsets[0] = offset;
    for (int64_t i = 1; i < count; ++i)
      offsets[i] = offset += offsets[i];
  }

  /// How many follow each other by the stride, from number `i` up to `end`.
  int64_t runFrom(int64_t i, int64_t end) const {
    return std::min(end - i, run - (first + i) % run);
  }

  int64_t first;
  int64_t count;
  int64_t stride;
  int64_t run;
  std::array<int64_t, longestPackedSide> offsets;
};

/// A pad's coordinate is the sum of its part for the row and its part for the column.
struct PadSides {
  PadSides(const Packed &block, const MatrixPad &pad)
      : extent(static_cast<uint32_t>(pad.extent)), offset(pad.offset),
        rows(block.firstRow, block.rows, pad.rowStride, pad.rowJumps),
        columns(block.firstColumn, block.columns, pad.columnStride, pad.columnJumps) {}

  uint32_t ofRow(int64_t row) const { return static_cast<uint32_t>(rows.offsets[row]); }
  uint32_t ofColumn(int64_t column) const {
    return static_cast<uint32_t>(offset + columns.offsets[column]);
  }

  uint32_t extent;
  int64_t offset;
  Side rows;
  Side columns;
};

/// A single pad counts as both.
struct Pads {
  Pads(const Packed &block, std::span<const MatrixPad> pads)
      : first(block, pads.front()), second(block, pads.back()) {}

  bool show(int64_t row, int64_t column) const {
    return first.ofRow(row) + first.ofColumn(column) < first.extent &&
           second.ofRow(row) + second.ofColumn(column) < second.extent;
  }

  PadSides first;
  PadSides second;
};

/// How a type is loaded; bfloat16 goes by its bits.
template <typename Stored>
using Loaded = std::conditional_t<std::is_same_v<Stored, BrainFloat16>, uint16_t, Stored>;

template <typename T, typename Stored> class Packer {
public:
  Packer(const Packed &block, const MatrixOperand &factor, const char *matrix)
      : block(block), source(reinterpret_cast<const Unaligned<Element> *>(matrix)),
        rows(block.firstRow, block.rows, factor.rowStride, factor.rowJumps),
        columns(block.firstColumn, block.columns, factor.columnStride, factor.columnJumps) {
    if (!factor.pads.empty())
      pads.emplace(block, factor.pads);
  }

  [[gnu::always_inline]] void run() const {
    bool fillsVectors = block.width % lanes == 0 && columns.run >= 2;
    if (fillsVectors && columns.stride == 1)
      copyVectors<1>();
    else if (fillsVectors && columns.stride == 2 && perWord == 1)
      copyVectors<perWord == 1 ? 2 : 1>();
    else if (rows.stride == 1 && rows.run >= 8 && columns.stride % perWord == 0 && !pads)
      copyTransposed();
    else
      copyElements(0, rows.count, 0, columns.count);
  }

private:
  using Element = Loaded<Stored>;
  static constexpr int64_t lanes = 64 / sizeof(T);
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the types may be the same.
  static constexpr int64_t perWord = sizeof(T) / sizeof(Element);

  [[gnu::always_inline]] static T widen(Element element) {
    if constexpr (std::is_same_v<Stored, BrainFloat16>)
      return std::bit_cast<float>(uint32_t{element} << 16);
    else
      return static_cast<T>(element);
  }

  T *targetOf(int64_t row, int64_t column) const {
    return reinterpret_cast<T *>(block.target) +
           (column / block.width * block.rows + row) * block.pitch + column % block.width;
  }

  [[gnu::always_inline]] void copyElements(int64_t firstRow, int64_t endRow, int64_t firstColumn,
                                           int64_t endColumn) const {
    for (int64_t first = firstColumn; first < endColumn; first += block.width) {
      T *target = targetOf(firstRow, first);
      int64_t count = std::min(block.width, endColumn - first);
      for (int64_t row = firstRow; row < endRow; ++row, target += block.pitch)
        for (int64_t i = 0; i < count; ++i)
          target[i] = pads && !pads->show(row, first + i)
                          ? 0
                          : widen(source[rows.offsets[row] + columns.offsets[first + i]]);
    }
  }

  /// Narrow elements travel as words of several rows, and are parted afterwards.
  [[gnu::always_inline]] void copyTransposed() const {
    for (int64_t column = 0, width = 0; column < columns.count; column += width) {
      width = columns.runFrom(column, std::min(columns.count, roundUp(column + 1, block.width)));
      for (int64_t row = 0, height = 0; row < rows.count; row += height) {
        height = rows.runFrom(row, rows.count);
        T *target = targetOf(row, column);
        transpose(target, perWord * block.pitch,
                  source + rows.offsets[row] + columns.offsets[column], columns.stride / perWord,
                  height / perWord, width, sizeof(T));
        if constexpr (perWord > 1) {
          for (int64_t word = 0; word < height / perWord; ++word)
            partWords(target + word * perWord * block.pitch, block.pitch, width);
          copyElements(row + height / perWord * perWord, row + height, column, column + width);
        }
      }
    }
  }

  [[gnu::always_inline]] static void partWords(T *words, int64_t pitch, int64_t count) {
    using Bits = std::conditional_t<sizeof(Element) == 1, uint8_t, uint16_t>;
#pragma clang loop vectorize(assume_safety)
    for (int64_t i = 0; i < count; ++i) {
      auto word = std::bit_cast<uint32_t>(words[i]);
      for (int64_t part = 0; part < perWord; ++part)
        words[part * pitch + i] =
            widen(std::bit_cast<Element>(static_cast<Bits>(word >> (8 * sizeof(Bits) * part))));
    }
  }

  /// Some lanes of a vector of the target, which lie evenly spaced in the source.
  struct Piece {
    /// Where lane 0 would be.
    int64_t offset;
    uint32_t mask;
  };

  /// One vector of the target, in every row.
  template <int Stride> struct Part {
    using Coordinates [[clang::ext_vector_type(Stride * lanes)]] = uint32_t;

    T *target;
    std::span<const Piece> pieces;
    /// The columns' parts of the two pads' coordinates, by the lanes of the source.
    Coordinates first;
    Coordinates second;
  };

  /// Some rows of a part, which has `Count` pieces, or more than 3. With 0, its one piece is whole.
  template <int Stride, int Count, bool IsPadded>
  [[gnu::always_inline]] void copyPieces(const Part<Stride> &part, int64_t firstRow,
                                         int64_t endRow) const {
    using Source [[clang::ext_vector_type(Stride * lanes)]] = Element;
    using Mask [[clang::ext_vector_type(Stride * lanes)]] = bool;
    using Picked [[clang::ext_vector_type(lanes)]] = Element;
    using Vector [[clang::ext_vector_type(lanes)]] = T;
    // The stores could be to anything, so all that the loop needs is fetched first.
    const auto [first, pieces, firstColumns, secondColumns] = part;
    std::array<Piece, Count + 1> own{};
    std::copy_n(pieces.data(), std::max(Count, 1), own.data());
    const int64_t pitch = block.pitch;
    const uint32_t firstExtent = IsPadded ? pads->first.extent : 0;
    const uint32_t secondExtent = IsPadded ? pads->second.extent : 0;
    const auto *start = reinterpret_cast<const Element *>(source);
    T *target = first + firstRow * pitch;
    for (int64_t row = firstRow; row < endRow; ++row, target += pitch) {
      const Element *from = start + rows.offsets[row];
      Mask shown = true;
      if constexpr (IsPadded)
        shown =
            __builtin_convertvector(firstColumns + pads->first.ofRow(row) < firstExtent, Mask) &
            __builtin_convertvector(secondColumns + pads->second.ofRow(row) < secondExtent, Mask);
      Source loaded{};
      auto add = [&](Piece piece) __attribute__((always_inline)) {
        Mask mask;
        std::memcpy(&mask, &piece.mask, sizeof(mask));
        loaded = __builtin_masked_load(mask & shown, from + piece.offset, loaded);
      };
      if constexpr (Count == 0)
        std::memcpy(&loaded, from + own[0].offset, sizeof(loaded));
      for (int i = 0; i < Count; ++i)
        add(own[i]);
      for (size_t i = Count; Count == 3 && i < pieces.size(); ++i)
        add(pieces[i]);
      Picked picked;
      if constexpr (Stride == 1)
        picked = loaded;
      else
        picked = loaded.even;
      Vector wide;
      if constexpr (std::is_same_v<Stored, BrainFloat16>) {
        using Words [[clang::ext_vector_type(lanes)]] = uint32_t;
        wide = __builtin_bit_cast(Vector, __builtin_convertvector(picked, Words) << 16);
      } else {
        wide = __builtin_convertvector(picked, Vector);
      }
      std::memcpy(target, &wide, sizeof(wide));
    }
  }

  template <int Stride, bool IsPadded>
  [[gnu::always_inline]] void copyPart(const Part<Stride> &part, int64_t firstRow,
                                       int64_t endRow) const {
    size_t count = part.pieces.size();
    if (!IsPadded && Stride == 1 && part.pieces[0].mask == (1U << lanes) - 1)
      copyPieces<Stride, 0, false>(part, firstRow, endRow);
    else if (count == 1)
      copyPieces<Stride, 1, IsPadded>(part, firstRow, endRow);
    else if (count == 2)
      copyPieces<Stride, 2, IsPadded>(part, firstRow, endRow);
    else
      copyPieces<Stride, 3, IsPadded>(part, firstRow, endRow);
  }

  /// Takes room for its pieces from `next`.
  template <int Stride>
  [[gnu::always_inline]] void describe(Part<Stride> &part, int64_t first, Piece *&next) const {
    Piece *own = next;
    int64_t end = std::min(columns.count, first + lanes);
    for (int64_t column = first, length = 0; column < end; column += length) {
      length = columns.runFrom(column, end);
      int64_t lane = (column - first) * Stride;
      // Dividing by 3 leaves every other bit.
      uint64_t mask = ((uint64_t{1} << length * Stride) - 1) / (Stride == 1 ? 1 : 3);
      *next++ = {columns.offsets[column] - lane, static_cast<uint32_t>(mask << lane)};
    }
    part.target = targetOf(0, first);
    part.pieces = {own, next};
    std::array<uint32_t, Stride * lanes> coordinates[2]{};
    for (int64_t column = first; pads && column < end; ++column) {
      coordinates[0][(column - first) * Stride] = pads->first.ofColumn(column);
      coordinates[1][(column - first) * Stride] = pads->second.ofColumn(column);
    }
    std::memcpy(&part.first, &coordinates[0], sizeof(part.first));
    std::memcpy(&part.second, &coordinates[1], sizeof(part.second));
  }

  template <int Stride> [[gnu::always_inline]] void copyVectors() const {
    // Each piece but the first and the last has two columns or more, or is cut by a vector's end.
    std::array<Piece, longestPackedSide / 2 + longestPackedSide / lanes + 2> pieces;
    std::array<Part<Stride>, longestPackedSide / lanes> room;
    auto parts = std::span(room).first(divideUp(columns.count, lanes));
    Piece *next = pieces.data();
    for (int64_t first = 0; Part<Stride> &part : parts)
      describe(part, std::exchange(first, first + lanes), next);
    // The rows of a band stay in the L1 cache while the parts go by.
    constexpr int64_t band = 36;
    for (int64_t row = 0; row < rows.count; row += band) {
      int64_t end = std::min(row + band, rows.count);
      for (const Part<Stride> &part : parts) {
        for (int64_t later = end; perWord > 1 && later < std::min(end + band, rows.count); ++later)
          __builtin_prefetch(source + rows.offsets[later] + part.pieces[0].offset, 0, 2);
        pads ? copyPart<Stride, true>(part, row, end) : copyPart<Stride, false>(part, row, end);
      }
    }
  }

  const Packed &block;
  const Unaligned<Element> *source;
  Side rows;
  Side columns;
  std::optional<Pads> pads;
};

#if defined(__x86_64__)
template <typename Packer>
[[gnu::target("avx512f,avx512bw,avx512vl,avx512dq,f16c"),
  clang::min_vector_width(512)]] void runWithAvx512(const Packer &packer) {
  packer.run();
}
template <typename Packer> [[gnu::target("avx2,f16c")]] void runWithAvx2(const Packer &packer) {
  packer.run();
}
#endif

template <typename T, typename Stored>
void packAs(const Packed &block, const MatrixOperand &factor, const char *matrix) {
  Packer<T, Stored> packer(block, factor, matrix);
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq"))
    return runWithAvx512(packer);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c"))
    return runWithAvx2(packer);
#endif
  packer.run();
}

} // namespace

void pack(const Packed &block, const MatrixOperand &factor, const char *matrix) {
  switch (factor.type) {
  case DType::Float64:
    return packAs<double, double>(block, factor, matrix);
  case DType::Float32:
    return packAs<float, float>(block, factor, matrix);
  case DType::Float16:
    return packAs<float, _Float16>(block, factor, matrix);
  case DType::BFloat16:
    return packAs<float, BrainFloat16>(block, factor, matrix);
  case DType::Int8:
    return packAs<float, int8_t>(block, factor, matrix);
  case DType::UInt8:
    return packAs<float, uint8_t>(block, factor, matrix);
  default:
    std::abort();
  }
}

const char *matrixOf(const MatmulStep &step, char *const *buffers, int factor, int64_t number) {
  const MatrixOperand &operand = factor == 0 ? step.a : step.b;
  int64_t offset = operand.offset;
  for (size_t axis = step.batch.size(); axis-- > 0; number /= step.batch[axis])
    offset += number % step.batch[axis] * operand.batchStrides[axis];
  return buffers[factor] + offset * byteSize(operand.type);
}

} // namespace oblea::rt
