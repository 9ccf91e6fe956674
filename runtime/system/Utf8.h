// Text in UTF-8, for strings, data files and source files alike.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace oblea::rt {

constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";

inline bool startsCodePoint(char byte) { return (byte & 0xC0) != 0x80; }

inline int64_t countCodePoints(std::string_view text) {
  return std::ranges::count_if(text, startsCodePoint);
}

/// The bytes of the code point that `text` starts with, or 0 if that is not well-formed. The text
/// must not be empty.
size_t codePointLength(std::string_view text);

std::u32string codePointsOf(std::string_view text);
void appendUtf8(std::string &text, uint32_t point);

/// Changes only the letters of ASCII, whatever the locale.
std::string lowerCase(std::string_view text);

} // namespace oblea::rt
