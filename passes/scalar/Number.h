// Arithmetic notation for emitting LLVM dialect ops, so that a formula reads as a formula.
#pragma once

#include "passes/scalar/ScalarEmitter.h"

#include <concepts>
#include <limits>

namespace oblea::scalar {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Where ops go.
struct Site {
  mlir::OpBuilder &builder;
  Location location;
  const CpuTarget &target;
};

class Operand;

/// A scalar or a vector in a register. Every operation emits IR, and none is ever contracted.
class Number {
public:
  Number(const Site &site, Value value, bool isUnsigned = false)
      : where(&site), held(value), isUnsigned(isUnsigned) {}

  const Site &site() const { return *where; }
  Value value() const { return held; }
  Type element() const { return mlir::getElementTypeOrSelf(held); }
  bool isFloat() const { return isa<mlir::FloatType>(element()); }
  bool isSigned() const { return width() > 1 && !isUnsigned; }
  int width() const { return static_cast<int>(element().getIntOrFloatBitWidth()); }
  /// 0 for a scalar.
  int64_t lanes() const;
  /// The type with this number's shape and the given elements.
  Type shaped(Type scalar) const;

  /// For floats, the number of stored fraction bits and the exponent's bias.
  int fractionBits() const { return width() == 32 ? 23 : 52; }
  int64_t bias() const { return width() == 32 ? 127 : 1023; }

  /// The operand itself, or the literal with this number's type.
  Number like(const Operand &operand) const;
  /// An integer of the same width is as signed as this one.
  Number with(Value value) const {
    return {*where, value, isUnsigned && mlir::getElementTypeOrSelf(value) == element()};
  }
  template <typename Op, typename... Arguments> Number make(Arguments &&...arguments) const {
    return with(Op::create(where->builder, where->location, std::forward<Arguments>(arguments)...)
                    ->getResult(0));
  }

  /// The same bits as an integer, and as a float.
  Number bits() const;
  Number asFloat() const;
  /// Conversions of the value. A float outside the integer's range gives poison.
  Number toFloat(int width) const;
  Number toInteger(int width) const;
  Number zeroExtend(int width) const;
  Number signExtend(int width) const;

private:
  const Site *where;
  Value held;
  bool isUnsigned;
};

/// A number, or a literal that takes its type from the other operand.
class Operand {
public:
  Operand(Number number) : value(number.value()) {}
  Operand(double literal) : real(literal) {}
  template <std::integral T>
  Operand(T literal)
      : real(static_cast<double>(literal)), integer(static_cast<uint64_t>(literal)) {}

private:
  friend class Number;
  Value value;
  double real = 0;
  uint64_t integer = 0;
};

Number operator+(Number a, Operand b);
Number operator-(Number a, Operand b);
Number operator*(Number a, Operand b);
/// Integer division and remainder trap as the hardware does.
Number operator/(Number a, Operand b);
Number operator%(Number a, Operand b);
Number operator-(Number a);

Number operator&(Number a, Operand b);
Number operator|(Number a, Operand b);
Number operator^(Number a, Operand b);
Number operator<<(Number a, Operand b);
Number operator>>(Number a, Operand b);
Number shiftRightLogical(Number a, Operand b);

/// With a NaN, only `unequal` holds.
Number operator<(Number a, Operand b);
Number operator<=(Number a, Operand b);
Number operator>(Number a, Operand b);
Number operator>=(Number a, Operand b);
Number equal(Number a, Operand b);
Number unequal(Number a, Operand b);
Number isNan(Number a);

Number select(Number condition, Number a, Operand b);
/// A NaN where the condition holds, and `a` elsewhere.
Number nanWhere(Number condition, Number a);
/// Whether any lane holds, as a scalar.
Number anyLane(Number condition);
/// What `compute` gives where the condition holds, and `usual` elsewhere. It runs only if some lane
/// needs it.
SmallVector<Number> replaceWhere(Number condition, ArrayRef<Number> usual,
                                 llvm::function_ref<SmallVector<Number>()> compute);

/// One instruction each on x86. The result is `x` if either operand is NaN.
Number atLeast(Number x, Operand low);
Number atMost(Number x, Operand high);

Number abs(Number a);
Number sqrt(Number a);
/// Halves go to the even neighbour.
Number round(Number a);
/// `size`, which is not negative, with the sign of `x`.
Number withSignOf(Number size, Number x);
/// The bits of a float with all but the sign cleared.
Number signBit(Number a);
/// `a * b + c`, rounded once if the target can.
Number mulAdd(Number a, Operand b, Operand c);
/// The constants that suit the type of `x`.
ArrayRef<double> forWidth(Number x, ArrayRef<double> ifSingle, ArrayRef<double> ifDouble);
/// The polynomial with the given coefficients, constant term first.
Number horner(Number x, ArrayRef<double> coefficients);
/// The same in two independent chains, which halves the latency. `square` is `x * x`.
Number hornerInPairs(Number x, Number square, ArrayRef<double> coefficients);

} // namespace oblea::scalar
