#include "runtime/system/Utf8.h"

#include <unicode/utf8.h>

namespace oblea::rt {

size_t codePointLength(std::string_view text) {
  auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80)
    return 1;
  size_t length = lead < 0xC0 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF8 ? 4 : 0;
  if (length == 0 || length > text.size())
    return 0;
  uint32_t point = lead & (0x7F >> length);
  for (char byte : text.substr(1, length - 1)) {
    if (startsCodePoint(byte))
      return 0;
    point = point << 6 | (byte & 0x3F);
  }
  constexpr uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point >= smallest[length] && point <= 0x10FFFF && !surrogate ? length : 0;
}

std::u32string codePointsOf(std::string_view text) {
  std::u32string points(countCodePoints(text), 0);
  size_t at = 0;
  for (char32_t &point : points)
    U8_NEXT_OR_FFFD(text, at, text.size(), point); // NOLINT(bugprone-inc-dec-in-conditions)
  return points;
}

void appendUtf8(std::string &text, uint32_t point) {
  int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  constexpr uint32_t leads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(leads[trailing] | point >> 6 * trailing);
  while (trailing-- > 0)
    text += static_cast<char>(0x80 | (point >> 6 * trailing & 0x3F));
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

} // namespace oblea::rt
