// Copies a matrix into the other order.
#pragma once

#include <cstdint>

namespace oblea::rt {

/// target[row * targetPitch + column] = source[row + column * sourcePitch], for elements of 4 or
/// 8 bytes. It takes a few columns at a time through all the rows, so those should be few.
void transpose(void *target, int64_t targetPitch, const void *source, int64_t sourcePitch,
               int64_t rows, int64_t columns, int64_t elementBytes);

} // namespace oblea::rt
