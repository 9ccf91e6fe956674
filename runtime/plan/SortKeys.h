// Highway's vectorized quicksort, on the widest vectors that the processor has.
#pragma once

#include <cstdint>
#include <span>

namespace oblea::rt {

/// Writes the keys from `lowest` to `highest` in order, to the place that they have among all the
/// sorted keys. Both arrays are aligned to their elements, and do not overlap.
void sortRange(std::span<const int32_t> keys, int32_t lowest, int32_t highest, int32_t *sorted);
void sortRange(std::span<const int64_t> keys, int64_t lowest, int64_t highest, int64_t *sorted);

} // namespace oblea::rt
