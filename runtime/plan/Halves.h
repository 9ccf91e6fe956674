// Widens a factor of float16 or bfloat16 as a product packs it.
#pragma once

#include "runtime/system/Unaligned.h"

#include <cstdint>

namespace oblea::rt {

/// target[row * pitch + column] = source[row * rowStride + column * columnStride]
struct HalfPanel {
  Unaligned<float> *target;
  int64_t pitch;
  const Unaligned<uint16_t> *source;
  int64_t rows;
  int64_t columns;
  int64_t rowStride;
  int64_t columnStride;
};

void packHalves(const HalfPanel &panel, bool isBrain);

} // namespace oblea::rt
