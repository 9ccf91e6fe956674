// Numbers as spreadsheets spell them.
#pragma once

#include "runtime/object/DType.h"

#include <optional>
#include <string>

namespace oblea::rt::data::csv {

/// A set of decimal marks. Where one is the decimal mark, the other may group digits.
enum Marks : uint8_t { NoMark = 0, Point = 1, Comma = 2, EitherMark = 3 };

struct Number {
  enum Kind : uint8_t { Finite, Infinite, Missing };
  Kind kind = Finite;
  bool negative = false;
  /// The value is these digits times ten to the exponent.
  std::string digits;
  int64_t exponent = 0;
};

/// Reads a whole cell, with `mark` as the decimal mark.
bool parseNumber(std::string_view cell, Marks mark, Number &number);

/// The decimal marks under which the cell is a number.
Marks possibleMarks(std::string_view cell);

/// Whether a number that either mark reads has two values, as `1,234` has.
inline bool dependsOnMark(std::string_view cell) {
  return cell.find('.') != std::string_view::npos || cell.find(',') != std::string_view::npos;
}

enum class Content : uint8_t {
  Blank,
  /// A number with digits.
  Numeric,
  /// `nan`, `NA`, `true` and the like, which may be values or names.
  Keyword,
  /// No number and hardly a name, such as `1.2.3` or a date.
  Malformed,
  Word
};

Content classify(std::string_view cell);

/// Floats round to nearest. Nothing if the type has no such value, or the number overflows it.
std::optional<Slot> convert(const Number &number, DType type);

/// The shortest text that reads back as the same value.
void appendNumber(std::string &text, DType type, Slot value);

} // namespace oblea::rt::data::csv
