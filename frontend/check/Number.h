// Numbers that take their type from their context, and arithmetic among them.
#pragma once

#include "frontend/check/Entities.h"

namespace oblea::check {

/// Holds the value as each type would have computed it, since that type is not known yet.
struct Number {
  bool isReal = false;
  /// Some literal in it does not fit in an int32.
  bool isLong = false;
  /// It is a hexadecimal or binary literal of 32 bits, which an int32 takes as they are.
  bool isBits = false;
  int64_t asInt64 = 0;
  int64_t asInt32 = 0;
  double asFloat64 = 0;
  float asFloat32 = 0;

  static Number integer(int64_t value);
  static Number real(double value);

  Type defaultType(mlir::Builder &types) const;
  bool fits(Type type) const;
  mlir::TypedAttr as(Type type) const;
  Number negated() const;
};

struct Literal {
  Number number;
  /// The suffix in lower case, or 0.
  char suffix = 0;
};

/// Null if it is out of range. `negate` is part of the parse so that the lowest int64 can be
/// written.
std::optional<Literal> parseLiteral(const Node &node, bool negate);

/// A list of syntax/Numbers.h, whose items all fit the type.
mlir::DenseElementsAttr parseNumbers(std::string_view list, Type type);

/// For an exponent of at least 0. Null if the result is no int64.
std::optional<Number> integerPower(int64_t base, int64_t exponent);

/// Null if the operator does not apply, or would fail.
std::optional<Number> fold(StringRef op, const Number &left, const Number &right);

} // namespace oblea::check
