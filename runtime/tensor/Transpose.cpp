#include "runtime/tensor/Transpose.h"

#include "runtime/system/Unaligned.h"

#include <cstring>

namespace oblea::rt {
namespace {

/// Four rows of eight 4-byte columns, or two rows of four 8-byte ones. Each half of a vector is
/// loaded from a column of its own, so that no shuffle has to cross the halves.
template <typename T>
[[gnu::always_inline]] inline void transposeBlock(Unaligned<T> *target, int64_t targetPitch,
                                                  const Unaligned<T> *source, int64_t sourcePitch) {
  using Half [[gnu::vector_size(16)]] = T;
  using Whole [[gnu::vector_size(32)]] = T;
  constexpr int side = 16 / sizeof(T);
  Whole in[side];
  Whole out[side];
  for (int i = 0; i < side; ++i) {
    Half low;
    Half high;
    std::memcpy(&low, source + i * sourcePitch, sizeof(Half));
    std::memcpy(&high, source + (i + side) * sourcePitch, sizeof(Half));
    if constexpr (side == 4)
      in[i] = __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
    else
      in[i] = __builtin_shufflevector(low, high, 0, 1, 2, 3);
  }
  if constexpr (side == 4) {
    Whole pairs[] = {__builtin_shufflevector(in[0], in[1], 0, 8, 1, 9, 4, 12, 5, 13),
                     __builtin_shufflevector(in[2], in[3], 0, 8, 1, 9, 4, 12, 5, 13),
                     __builtin_shufflevector(in[0], in[1], 2, 10, 3, 11, 6, 14, 7, 15),
                     __builtin_shufflevector(in[2], in[3], 2, 10, 3, 11, 6, 14, 7, 15)};
    for (int i = 0; i < 4; i += 2) {
      out[i] = __builtin_shufflevector(pairs[i], pairs[i + 1], 0, 1, 8, 9, 4, 5, 12, 13);
      out[i + 1] = __builtin_shufflevector(pairs[i], pairs[i + 1], 2, 3, 10, 11, 6, 7, 14, 15);
    }
  } else {
    out[0] = __builtin_shufflevector(in[0], in[1], 0, 4, 2, 6);
    out[1] = __builtin_shufflevector(in[0], in[1], 1, 5, 3, 7);
  }
  for (int i = 0; i < side; ++i)
    std::memcpy(target + i * targetPitch, &out[i], sizeof(Whole));
}

template <typename T>
[[gnu::always_inline]] inline void transposeAs(Unaligned<T> *target, int64_t targetPitch,
                                               const Unaligned<T> *source, int64_t sourcePitch,
                                               int64_t rows, int64_t columns) {
  constexpr int64_t height = 16 / sizeof(T);
  constexpr int64_t width = 2 * height;
  constexpr int64_t line = 64 / sizeof(T);
  int64_t wholeRows = rows / height * height;
  int64_t wholeColumns = columns / width * width;
  for (int64_t column = 0; column < wholeColumns; column += width) {
    // Columns are too far apart for the processor to foresee.
    for (int64_t next = column + 16; next < column + 16 + width && next < columns; ++next)
      for (int64_t row = 0; row < rows; row += line)
        __builtin_prefetch(source + next * sourcePitch + row, 0, 2);
    for (int64_t row = 0; row < wholeRows; row += height)
      transposeBlock(target + row * targetPitch + column, targetPitch,
                     source + column * sourcePitch + row, sourcePitch);
  }
  for (int64_t row = wholeColumns < columns ? 0 : wholeRows; row < rows; ++row)
    for (int64_t column = row < wholeRows ? wholeColumns : 0; column < columns; ++column)
      std::memcpy(target + row * targetPitch + column, source + column * sourcePitch + row,
                  sizeof(T));
}

[[gnu::always_inline]] inline void transposeAny(void *target, int64_t targetPitch,
                                                const void *source, int64_t sourcePitch,
                                                int64_t rows, int64_t columns,
                                                int64_t elementBytes) {
  if (elementBytes == 4)
    transposeAs(static_cast<Unaligned<float> *>(target), targetPitch,
                static_cast<const Unaligned<float> *>(source), sourcePitch, rows, columns);
  else
    transposeAs(static_cast<Unaligned<double> *>(target), targetPitch,
                static_cast<const Unaligned<double> *>(source), sourcePitch, rows, columns);
}

#if defined(__x86_64__)
template <typename... Arguments>
[[gnu::target("avx2")]] void transposeWithAvx2(Arguments... arguments) {
  transposeAny(arguments...);
}
#endif

} // namespace

void transpose(void *target, int64_t targetPitch, const void *source, int64_t sourcePitch,
               int64_t rows, int64_t columns, int64_t elementBytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2"))
    return transposeWithAvx2(target, targetPitch, source, sourcePitch, rows, columns, elementBytes);
#endif
  transposeAny(target, targetPitch, source, sourcePitch, rows, columns, elementBytes);
}

} // namespace oblea::rt
