// Turns values into text.
#pragma once

#include "runtime/object/Object.h"

#include <optional>

namespace oblea::rt {

/// What stands between the braces of a placeholder: `{:[<>][+][0][width][,][.precision][fegdx%]}`.
struct FormatSpec {
  char align = 0;
  bool plus = false;
  bool zeroPad = false;
  bool grouped = false;
  int width = 0;
  int precision = -1;
  char style = 0;
};

/// Text, and then a placeholder unless the pattern ends there.
struct FormatPiece {
  std::string text;
  std::optional<FormatSpec> placeholder;
};

/// Splits a pattern that is to receive `valueCount` values; or explains what is wrong with it.
std::optional<std::vector<FormatPiece>> parsePattern(std::string_view pattern, size_t valueCount,
                                                     std::string &problem);

/// The spec applies to each number inside an array, tensor or object. Only a tensor that cannot be
/// read from its GPU makes this fail.
bool appendValue(std::string &out, const TypeInfo &type, Slot value, const FormatSpec &spec = {});

} // namespace oblea::rt
