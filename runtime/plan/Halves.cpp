#include "runtime/plan/Halves.h"

#include "runtime/tensor/Transpose.h"

#include <bit>

namespace oblea::rt {
namespace {

template <bool IsBrain> [[gnu::always_inline]] inline float widen(uint32_t bits) {
  return IsBrain ? std::bit_cast<float>(bits << 16)
                 : static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
}

template <bool IsBrain> [[gnu::always_inline]] inline void pack(const HalfPanel &panel) {
  auto [target, pitch, source, rows, columns, rowStride, columnStride] = panel;
  int64_t row = 0;
  if (rowStride == 1 && columnStride % 2 == 0) {
    // Two rows at a time travel as 32 bits, and are parted afterwards.
    transpose(target, 2 * pitch, source, columnStride / 2, rows / 2, columns, 4);
    for (; row + 2 <= rows; row += 2) {
      Unaligned<float> *first = target + row * pitch;
#pragma clang loop vectorize(assume_safety)
      for (int64_t column = 0; column < columns; ++column) {
        auto pair = std::bit_cast<uint32_t>(float{first[column]});
        first[column] = widen<IsBrain>(pair);
        first[pitch + column] = widen<IsBrain>(pair >> 16);
      }
    }
  }
  for (; row < rows && columnStride == 1; ++row) {
    for (int64_t column = 0; column < columns; column += 32)
      __builtin_prefetch(source + (row + 8) * rowStride + column);
#pragma clang loop vectorize(assume_safety)
    for (int64_t column = 0; column < columns; ++column)
      target[row * pitch + column] = widen<IsBrain>(source[row * rowStride + column]);
  }
  for (; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      target[row * pitch + column] =
          widen<IsBrain>(source[row * rowStride + column * columnStride]);
}

#if defined(__x86_64__)
[[gnu::target("avx2,f16c")]] void packWithAvx2(const HalfPanel &panel, bool isBrain) {
  isBrain ? pack<true>(panel) : pack<false>(panel);
}
#endif

} // namespace

void packHalves(const HalfPanel &panel, bool isBrain) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c"))
    return packWithAvx2(panel, isBrain);
#endif
  isBrain ? pack<true>(panel) : pack<false>(panel);
}

} // namespace oblea::rt
