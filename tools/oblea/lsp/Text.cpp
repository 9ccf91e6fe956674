#include "tools/oblea/lsp/Text.h"

#include "runtime/system/Utf8.h"

namespace oblea::driver::lsp {

/// Counts a byte that is no UTF-8 as one character.
static size_t lengthOfFirst(std::string_view text) {
  return std::max<size_t>(rt::codePointLength(text), 1);
}

Text::Text(std::string text, Encoding encoding) : content(std::move(text)), encoding(encoding) {
  starts.push_back(content.starts_with(rt::byteOrderMark) ? rt::byteOrderMark.size() : 0);
  for (size_t at = 0; at < content.size(); ++at)
    if (content[at] == '\n' || (content[at] == '\r' && content[at + 1] != '\n'))
      starts.push_back(at + 1);
}

std::string_view Text::line(size_t number) const {
  size_t end = number + 1 < starts.size() ? starts[number + 1] : content.size();
  return llvm::StringRef(content).slice(starts[number], end).rtrim("\r\n");
}

int Text::unitsOf(std::string_view text) const {
  if (encoding == Encoding::Utf8)
    return static_cast<int>(text.size());
  auto startsPair = [](char byte) { return static_cast<unsigned char>(byte) >= 0xF0; };
  return static_cast<int>(rt::countCodePoints(text) +
                          (encoding == Encoding::Utf16 ? llvm::count_if(text, startsPair) : 0));
}

int Text::markUnits(size_t line) const {
  return line == 0 && starts[0] > 0 ? unitsOf(rt::byteOrderMark) : 0;
}

std::string_view Text::before(protocol::Position position) const {
  size_t number = std::max(position.line, 0);
  if (number >= starts.size())
    return line(starts.size() - 1);
  std::string_view whole = line(number);
  size_t length = 0;
  for (int units = markUnits(number); length < whole.size();) {
    std::string_view next = whole.substr(length, lengthOfFirst(whole.substr(length)));
    units += unitsOf(next);
    if (units > position.character)
      break;
    length += next.size();
  }
  return whole.substr(0, length);
}

size_t Text::offsetOf(protocol::Position position) const {
  std::string_view part = before(position);
  return part.data() - content.data() + part.size();
}

Place Text::placeOf(protocol::Position position) const {
  return {std::min<size_t>(std::max(position.line, 0), starts.size() - 1) + 1,
          rt::countCodePoints(before(position)) + 1};
}

protocol::Position Text::positionOf(Place place) const {
  size_t number = std::clamp<size_t>(place.first, 1, starts.size()) - 1;
  std::string_view whole = line(number);
  size_t length = place.first > starts.size() ? whole.size() : 0;
  for (uint32_t column = 1; column < place.second && length < whole.size(); ++column)
    length += lengthOfFirst(whole.substr(length));
  return {static_cast<int>(number), markUnits(number) + unitsOf(whole.substr(0, length))};
}

} // namespace oblea::driver::lsp
