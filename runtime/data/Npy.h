// NumPy's `.npy`: a magic string, a version, a header that is a Python dictionary, the elements.
#pragma once

#include "runtime/data/Elements.h"

namespace oblea::rt::data {

/// Reads versions 1 to 3. The result borrows from `bytes`. Fails through `rt::fail`.
std::optional<StoredArray> parseNpy(std::string_view bytes);

/// All that precedes row-major, little-endian elements. NumPy has no bfloat16.
std::string npyHeader(StoredType type, Dims shape);

} // namespace oblea::rt::data
