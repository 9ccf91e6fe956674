// How a plan depends on a string of its arguments. A short one is guarded, and only if the plan has
// read it; a long one is part of the signature.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace oblea::rt {

inline bool isGuardedText(std::string_view text) { return text.size() <= 4096; }

/// Word -1 is the length, and each of the others holds eight bytes.
inline int64_t wordOfText(std::string_view text, int64_t number) {
  if (number < 0)
    return std::ssize(text);
  int64_t word = 0;
  std::memcpy(&word, text.data() + 8 * number, std::min<size_t>(8, text.size() - 8 * number));
  return word;
}

} // namespace oblea::rt
