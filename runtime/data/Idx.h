// IDX, the format of MNIST: two zero bytes, a type, a rank, 32-bit extents and the elements, all
// big-endian.
#pragma once

#include "runtime/data/Elements.h"

namespace oblea::rt::data {

/// The result borrows from `bytes`. Fails through `rt::fail`.
std::optional<StoredArray> parseIdx(std::string_view bytes);

} // namespace oblea::rt::data
