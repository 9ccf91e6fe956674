#include "runtime/data/CsvNumber.h"

#include "runtime/data/CsvText.h"
#include "runtime/data/Elements.h"
#include "runtime/system/Decode.h"
#include "runtime/system/Utf8.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

namespace oblea::rt::data::csv {
namespace {

bool isDigit(char letter) { return letter >= '0' && letter <= '9'; }

bool isAsciiLetter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }

bool isLetter(char letter) { return static_cast<uint8_t>(letter) > 0x7F || isAsciiLetter(letter); }

bool startsWithDigit(std::string_view text) { return !text.empty() && isDigit(text[0]); }

bool take(std::string_view &text, std::initializer_list<std::string_view> choices) {
  for (std::string_view choice : choices) {
    if (text.starts_with(choice)) {
      text.remove_prefix(choice.size());
      return true;
    }
  }
  return false;
}

bool takeCurrency(std::string_view &text) {
  bool taken = take(text, {"$", "€", "£", "¥", "₹"});
  text = trim(text);
  return taken;
}

bool takeSign(std::string_view &text, bool &negative) {
  negative = take(text, {"-", "−"});
  return negative || take(text, {"+"});
}

size_t takeDigits(std::string_view &text, std::string &digits) {
  size_t count = std::ranges::find_if_not(text, isDigit) - text.begin();
  digits.append(text.substr(0, count));
  text.remove_prefix(count);
  return count;
}

/// The separator of thousands that `text` starts with, if a digit follows it.
std::string_view groupSeparator(std::string_view text, Marks mark) {
  std::string_view rest = text;
  if (!take(rest, {mark == Point ? "," : ".", "'", "’"}) && !rest.starts_with('\t'))
    rest.remove_prefix(leadingSpace(rest));
  return text.substr(0, startsWithDigit(rest) ? text.size() - rest.size() : 0);
}

/// Groups have three digits. In India, those before the last have two.
bool takeWholePart(std::string_view &text, Marks mark, std::string &digits) {
  size_t first = takeDigits(text, digits);
  std::string_view separator = first ? groupSeparator(text, mark) : "";
  if (separator.empty())
    return true;
  if (first > 3 || digits[0] == '0')
    return false;
  for (size_t inner = 0; take(text, {separator});) {
    size_t count = takeDigits(text, digits);
    if (groupSeparator(text, mark) != separator)
      return count == 3;
    bool isIndian = count == 2 && first <= 2 && separator == ",";
    if ((count != 3 && !isIndian) || (inner && count != inner))
      return false;
    inner = count;
  }
  return false;
}

bool takeExponent(std::string_view &text, int64_t &exponent) {
  if (!take(text, {"e", "E"}))
    return true;
  bool negative = false;
  takeSign(text, negative);
  if (!startsWithDigit(text))
    return false;
  // Beyond every type's range even with a file's worth of digits before it.
  constexpr int64_t ceiling = int64_t{1} << 50;
  int64_t power = 0;
  for (; startsWithDigit(text); text.remove_prefix(1))
    power = std::min(10 * power + (text[0] - '0'), ceiling);
  exponent += negative ? -power : power;
  return true;
}

bool parseDigits(std::string_view text, Marks mark, Number &number) {
  bool bracketed = text.starts_with('(') && text.ends_with(')');
  if (bracketed)
    text = trim(text.substr(1, text.size() - 2));
  bool hasSign = takeSign(text, number.negative);
  bool hasCurrency = !startsWithDigit(text) && leadingSpace(text) == 0 && takeCurrency(text);
  hasSign = hasSign || takeSign(text, number.negative);
  number.negative = number.negative || bracketed;
  if ((bracketed && hasSign) || !takeWholePart(text, mark, number.digits))
    return false;
  if (take(text, {mark == Point ? "." : ","}))
    number.exponent -= static_cast<int64_t>(takeDigits(text, number.digits));
  if (number.digits.empty() || !takeExponent(text, number.exponent))
    return false;
  // Accounting programs put the sign last.
  if (!hasSign && !bracketed && take(text, {"-"}))
    number.negative = true;
  text = trim(text);
  if (!hasCurrency && !text.empty() && !takeCurrency(text) && take(text, {"%"}))
    number.exponent -= 2;
  return text.empty();
}

bool parseKeyword(std::string_view text, Number &number) {
  if (text.size() > 12)
    return false;
  bool hasSign = takeSign(text, number.negative);
  std::string word = lowerCase(text);
  auto isOneOf = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
  };
  if (isOneOf({"inf", "infinity", "∞"})) {
    number.kind = Number::Infinite;
    return true;
  }
  if (!hasSign && isOneOf({"true", "false"})) {
    number.digits = word == "true" ? "1" : "0";
    return true;
  }
  number.kind = Number::Missing;
  number.negative = false;
  return word == "nan" || (!hasSign && isOneOf({"", "na", "<na>", "n/a", "#n/a", "null", "none"}));
}

void reset(Number &number) {
  number.kind = Number::Finite;
  number.digits.clear();
  number.exponent = 0;
}

/// Infinite on overflow.
template <typename T> T magnitudeOf(const Number &number) {
  if (number.kind != Number::Finite)
    return number.kind == Number::Missing ? NAN : INFINITY;
  std::string text = number.digits + 'e' + std::to_string(number.exponent);
  T value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc())
    return value;
  auto places = static_cast<int64_t>(number.digits.size() - number.digits.find_first_not_of('0'));
  return places + number.exponent > 0 ? INFINITY : 0;
}

std::optional<Slot> toFloat(const Number &number, DType type) {
  Slot bits = 0;
  if (type == DType::Float32) {
    bits = std::bit_cast<uint32_t>(magnitudeOf<float>(number));
  } else if (type == DType::Float64) {
    bits = std::bit_cast<Slot>(magnitudeOf<double>(number));
  } else {
    auto wide = std::bit_cast<std::array<char, 8>>(magnitudeOf<double>(number));
    if (!convertElements({StoredType::Float64, {}, {wide.data(), wide.size()}}, type,
                         reinterpret_cast<char *>(&bits)))
      return std::nullopt;
  }
  if (number.kind == Number::Finite && std::isinf(toDouble(type, bits)))
    return std::nullopt;
  return bits | Slot{number.negative} << (8 * byteSize(type) - 1);
}

/// Works on the digits, since a double would not hold every int64.
std::optional<Slot> toInteger(const Number &number, DType type) {
  if (number.kind != Number::Finite)
    return std::nullopt;
  size_t last = number.digits.find_last_not_of('0');
  if (last == std::string::npos)
    return 0;
  int64_t zeros = number.exponent + static_cast<int64_t>(number.digits.size() - last - 1);
  if (zeros < 0 || zeros > std::numeric_limits<int64_t>::digits10)
    return std::nullopt;
  std::string text = (number.negative ? "-" : "") + number.digits.substr(0, last + 1);
  text.append(zeros, '0');
  int64_t value = 0;
  bool fits = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
  return fits && wrapInteger(type, value) == value ? std::optional(value) : std::nullopt;
}

} // namespace

bool parseNumber(std::string_view cell, Marks mark, Number &number) {
  cell = trim(cell);
  reset(number);
  if (parseDigits(cell, mark, number))
    return true;
  reset(number);
  return parseKeyword(cell, number);
}

Marks possibleMarks(std::string_view cell) {
  Number number;
  return static_cast<Marks>((parseNumber(cell, Point, number) ? Point : NoMark) |
                            (parseNumber(cell, Comma, number) ? Comma : NoMark));
}

Content classify(std::string_view cell) {
  cell = trim(cell);
  if (cell.empty())
    return Content::Blank;
  if (possibleMarks(cell))
    return std::ranges::any_of(cell, isDigit) ? Content::Numeric : Content::Keyword;
  // A spreadsheet's failed formula, such as `#DIV/0!`, stands where a number would.
  if (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?')))
    return Content::Malformed;
  // A number may have a currency sign from another encoding.
  if (cell.find(replacementCharacter) != std::string_view::npos &&
      std::ranges::any_of(cell, isDigit) && std::ranges::none_of(cell, isAsciiLetter))
    return Content::Malformed;
  bool startsAsName = cell[0] == '\'' || (isLetter(cell[0]) && !cell.starts_with("−"));
  bool hasWord = std::ranges::adjacent_find(cell, [](char first, char second) {
                   return isLetter(first) && isLetter(second);
                 }) != cell.end();
  bool isSymbol = std::ranges::any_of(cell, isLetter) && std::ranges::none_of(cell, isDigit);
  return startsAsName || hasWord || isSymbol ? Content::Word : Content::Malformed;
}

std::optional<Slot> convert(const Number &number, DType type) {
  return isFloat(type) ? toFloat(number, type) : toInteger(number, type);
}

void appendNumber(std::string &text, DType type, Slot value) {
  double real = toDouble(type, value);
  if (std::isnan(real)) {
    text += "nan";
    return;
  }
  char buffer[32];
  char *limit = std::end(buffer);
  text.append(buffer, !isFloat(type) ? std::to_chars(buffer, limit, value).ptr
                      : type == DType::Float64
                          ? std::to_chars(buffer, limit, real).ptr
                          : std::to_chars(buffer, limit, static_cast<float>(real)).ptr);
}

} // namespace oblea::rt::data::csv
