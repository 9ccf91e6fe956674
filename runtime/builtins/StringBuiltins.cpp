// Strings hold UTF-8. Lengths and positions count code points.
#include "runtime/builtins/Builtins.h"
#include "runtime/object/Positions.h"
#include "runtime/system/Utf8.h"
#include "runtime/tensor/Format.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace oblea::rt {
namespace {

using Text = std::string_view;

Text textOf(Slot string) { return asObject<Array>(string)->text(); }
bool giveText(Slot *result, Text text) { return giveObject(result, newString(text)); }

Text trimmed(Text text) {
  constexpr Text blanks = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Wraps a builtin all of whose strings must be present.
template <Builtin Body> bool nonNull(Slot *result, const Slot *arguments, const CallTypes &types) {
  for (size_t i = 0; i < types.arguments.size(); ++i)
    if (types.arguments[i]->isReference() && !arguments[i])
      return failNull("string");
  return Body(result, arguments, types);
}

template <Slot (*Query)(Text, Text)>
bool query(Slot *result, const Slot *arguments, const CallTypes &) {
  return giveScalar(result, Query(textOf(arguments[0]), textOf(arguments[1])));
}

Slot positionOf(Text text, size_t offset) {
  return offset == Text::npos ? -1 : countCodePoints(text.substr(0, offset));
}
Slot indexOf(Text text, Text part) { return positionOf(text, text.find(part)); }
Slot lastIndexOf(Text text, Text part) { return positionOf(text, text.rfind(part)); }
Slot startsWith(Text text, Text part) { return text.starts_with(part); }
Slot endsWith(Text text, Text part) { return text.ends_with(part); }
Slot compare(Text left, Text right) { return std::clamp(left.compare(right), -1, 1); }

bool concat(Slot *result, const Slot *arguments, const CallTypes &types) {
  std::string text;
  for (size_t i = 0; i < types.arguments.size(); ++i)
    if (!appendValue(text, *types.arguments[i], arguments[i]))
      return false;
  return giveText(result, text);
}

bool format(Slot *result, const Slot *arguments, const CallTypes &types) {
  if (!arguments[0])
    return failNull("pattern");
  std::string text;
  auto pieces = parsePattern(textOf(arguments[0]), types.arguments.size() - 1, text);
  if (!pieces)
    return fail(ErrorCode::Data, text);
  for (size_t next = 1; const FormatPiece &piece : *pieces) {
    text += piece.text;
    if (piece.placeholder &&
        !appendValue(text, *types.arguments[next], arguments[next], *piece.placeholder))
      return false;
    ++next;
  }
  return giveText(result, text);
}

bool equals(Slot *result, const Slot *arguments, const CallTypes &) {
  return giveScalar(result, arguments[0] && arguments[1]
                                ? textOf(arguments[0]) == textOf(arguments[1])
                                : arguments[0] == arguments[1]);
}

bool length(Slot *result, const Slot *arguments, const CallTypes &) {
  return giveScalar(result, lengthOf(*asObject<Array>(arguments[0])));
}

bool substring(Slot *result, const Slot *arguments, const CallTypes &) {
  Array &string = *asObject<Array>(arguments[0]);
  int64_t begin = arguments[1];
  int64_t end = arguments[2];
  if (begin < 0 || end < begin || end > lengthOf(string))
    return fail(ErrorCode::Index, "positions " + std::to_string(begin) + " to " +
                                      std::to_string(end) + " are outside a string of length " +
                                      std::to_string(lengthOf(string)));
  size_t first = offsetOf(string, begin);
  return giveText(result, string.text().substr(first, offsetOf(string, end) - first));
}

/// An empty separator splits into code points.
std::vector<std::string> splitText(Text text, Text separator) {
  std::vector<std::string> parts;
  while (!text.empty() || !separator.empty()) {
    size_t end = separator.empty()
                     ? std::ranges::find_if(text.substr(1), startsCodePoint) - text.begin()
                     : text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == Text::npos)
      break;
    text.remove_prefix(end + separator.size());
  }
  return parts;
}

bool split(Slot *result, const Slot *arguments, const CallTypes &types) {
  return giveStrings(result, *types.result, splitText(textOf(arguments[0]), textOf(arguments[1])));
}

bool replace(Slot *result, const Slot *arguments, const CallTypes &) {
  std::string text;
  Text between;
  for (const std::string &part : splitText(textOf(arguments[0]), textOf(arguments[1])))
    text.append(std::exchange(between, textOf(arguments[2]))).append(part);
  return giveText(result, text);
}

bool join(Slot *result, const Slot *arguments, const CallTypes &) {
  std::string text;
  auto *parts = asObject<Array>(arguments[1]);
  for (int64_t i = 0; i < parts->count; ++i)
    if (!appendValue(text.append(i ? textOf(arguments[0]) : ""), *parts->type->item, parts->at(i)))
      return false;
  return giveText(result, text);
}

bool trim(Slot *result, const Slot *arguments, const CallTypes &) {
  return giveText(result, trimmed(textOf(arguments[0])));
}

template <char From, char To>
bool changeCase(Slot *result, const Slot *arguments, const CallTypes &) {
  std::string text(textOf(arguments[0]));
  for (char &letter : text)
    if (letter >= From && letter < From + 26)
      letter = static_cast<char>(letter - From + To);
  return giveText(result, text);
}

template <typename T> bool parseAs(Text text, Slot *result) {
  T value{};
  auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  *result = 0;
  if constexpr (std::is_integral_v<T>)
    *result = Slot{+value};
  else
    *reinterpret_cast<T *>(result) = value;
  return status == std::errc() && end == text.data() + text.size();
}

bool parse(Slot *result, const Slot *arguments, const CallTypes &types) {
  Text text = trimmed(textOf(arguments[0]));
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  DType type = types.result->dtype;
  bool parsed = withType(type, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, bool>)
      return giveScalar(result, text == "true") && (text == "true" || text == "false");
    else if constexpr (std::is_integral_v<T> || sizeof(T) >= sizeof(float))
      return parseAs<T>(text, result);
    else
      return false; // The library parses no half type.
  });
  return parsed || fail(ErrorCode::Data, "cannot read \"" + std::string(textOf(arguments[0])) +
                                             "\" as " + std::string(nameOf(type)));
}

} // namespace

void addStringBuiltins(BuiltinTable &table) {
  table.insert({
      {"string.concat", concat},
      {"string.format", format},
      {"string.equals", equals},
      {"string.length", nonNull<length>},
      {"string.substring", nonNull<substring>},
      {"string.indexOf", nonNull<query<indexOf>>},
      {"string.lastIndexOf", nonNull<query<lastIndexOf>>},
      {"string.startsWith", nonNull<query<startsWith>>},
      {"string.endsWith", nonNull<query<endsWith>>},
      {"string.compare", nonNull<query<compare>>},
      {"string.split", nonNull<split>},
      {"string.replace", nonNull<replace>},
      {"string.join", nonNull<join>},
      {"string.trim", nonNull<trim>},
      {"string.toLowerCase", nonNull<changeCase<'A', 'a'>>},
      {"string.toUpperCase", nonNull<changeCase<'a', 'A'>>},
      {"string.parse", nonNull<parse>},
  });
}

} // namespace oblea::rt
