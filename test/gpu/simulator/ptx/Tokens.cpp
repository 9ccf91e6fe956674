#include "test/gpu/simulator/ptx/Tokens.h"

#include "test/gpu/simulator/Failure.h"

#include <algorithm>
#include <charconv>

namespace oblea::sim {
namespace {

bool isWordCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$' || c == '%' || c == '.';
}

} // namespace

void refuseLine(uint32_t line, const std::string &reason) {
  throw Failure{Result::InvalidPtx, "PTX line " + std::to_string(line) + ": " + reason};
}

void Tokens::unexpected(const std::string &wanted) const {
  refuse("expected " + wanted + ", not " + (current.empty() ? "the end" : quote(current)));
}

void Tokens::skipBlanks() {
  while (!rest.empty()) {
    size_t length = 1;
    if (rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      length = rest.find("*/", 2);
      if (length == std::string_view::npos)
        refuse("the comment has no end");
      length += 2;
    } else if (rest[0] != ' ' && rest[0] != '\t' && rest[0] != '\r' && rest[0] != '\n') {
      return;
    }
    currentLine += std::count(rest.begin(), rest.begin() + length, '\n');
    rest.remove_prefix(length);
  }
}

void Tokens::advance() {
  skipBlanks();
  size_t length = std::find_if_not(rest.begin(), rest.end(), isWordCharacter) - rest.begin();
  if (rest.starts_with('"'))
    length = rest.find('"', 1) + 1;
  current = rest.substr(0, std::max<size_t>(length, 1));
  rest.remove_prefix(current.size());
}

std::string_view Tokens::take() {
  if (current.empty())
    refuse("the text ends too early");
  std::string_view token = current;
  advance();
  return token;
}

bool Tokens::accept(std::string_view token) {
  if (current != token)
    return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token))
    unexpected(quote(token));
}

std::string_view Tokens::name() {
  if (current.empty() || !isWordCharacter(current[0]) || current[0] == '.' || atNumber())
    unexpected("a name");
  return take();
}

uint64_t Tokens::integer() {
  bool isNegative = accept("-");
  std::string_view digits = current;
  if (digits.ends_with('U'))
    digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0X"))
    base = 16;
  else if (digits.starts_with("0b") || digits.starts_with("0B"))
    base = 2;
  const char *last = digits.data() + digits.size();
  uint64_t value = 0;
  auto [end, error] =
      std::from_chars(digits.data() + (base == 16 || base == 2 ? 2 : 0), last, value, base);
  if (error != std::errc() || end != last)
    unexpected("an integer");
  advance();
  return isNegative ? -value : value;
}

uint32_t Tokens::integerUpTo(uint32_t limit) {
  uint32_t line = currentLine;
  uint64_t value = integer();
  if (value > limit)
    refuseLine(line, std::to_string(value) + " is above the limit of " + std::to_string(limit));
  return value;
}

} // namespace oblea::sim
