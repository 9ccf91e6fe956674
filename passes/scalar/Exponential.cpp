// exp, expm1 and the hyperbolic functions, which all start from x = n log(2) + r with
// |r| <= log(2) / 2.
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

#include <cmath>
#include <numbers>

namespace oblea::scalar {
namespace {

struct Reduced {
  Number r;
  /// An integer whose low bits are `n + offset`.
  Number low;

  /// `n + offset` in the place of a float's exponent.
  Number exponent() const { return low << r.fractionBits(); }
};

/// Adding this rounds to an integer, and leaves the integer in the sum's low bits.
double shifterOf(Number x) { return std::ldexp(1.5, x.fractionBits()); }

Reduced reduce(Number x, int64_t offset) {
  double shifter = shifterOf(x) + static_cast<double>(offset);
  Number shifted = mulAdd(x, std::numbers::log2e, shifter);
  Number n = shifted - shifter;
  const auto &ln2 = x.width() == 32 ? coefficients::ln2Single : coefficients::ln2Double;
  return {mulAdd(n, -ln2[1], mulAdd(n, -ln2[0], x)), shifted.bits()};
}

ArrayRef<double> fullTail(Number x) {
  return forWidth(x, coefficients::expm1Single, coefficients::expm1Double);
}

Number expm1Near0(Number r, ArrayRef<double> tail) {
  Number square = r * r;
  return mulAdd(hornerInPairs(r, square, tail), square, r);
}

Number twiceExpNear0(Number r) {
  // The short polynomial leaves no room in 2 ulp for rounded products.
  if (r.width() != 32 || !r.site().target.hasFma)
    return mulAdd(expm1Near0(r, fullTail(r)), 2, 2);
  SmallVector<double> doubled{2};
  for (double coefficient : coefficients::expSingle)
    doubled.push_back(2 * coefficient);
  return horner(r, doubled);
}

/// Past the overflow threshold, yet with n no larger than there.
double overflowing(Number x) { return x.width() == 32 ? 89 : 710; }

/// `(exp(|x|) - less) / 4`, which is finite as far as `cosh` is.
Number quarterOfExp(Number x, double less) {
  Reduced reduced = reduce(atMost(abs(x), overflowing(x) + 0.6), x.bias() - 2);
  Number scale = reduced.exponent().asFloat();
  return mulAdd(expm1Near0(reduced.r, fullTail(x)), scale, scale - less / 4);
}

} // namespace

Number exp(Number x) {
  x = atMost(atLeast(x, x.width() == 32 ? -104 : -746), overflowing(x));
  // 2 exp(r) * 2^(n - 1), because 2^n itself can overflow where the result does not.
  // AVX-512 scales in one instruction.
  bool hasScale = x.site().target.lanes == 16;
  Reduced reduced = reduce(x, hasScale ? -1 : x.bias() - 1);
  Number twice = twiceExpNear0(reduced.r);
  if (hasScale) {
    Number power = (reduced.low - x.like(shifterOf(x)).bits()).toInteger(32);
    // The dialect's own op for this takes no vector of powers.
    return x.make<mlir::LLVM::CallIntrinsicOp>(x.value().getType(),
                                               x.site().builder.getStringAttr("llvm.ldexp"),
                                               mlir::ValueRange{twice.value(), power.value()});
  }
  Number exponent = reduced.exponent();
  // What a normal scale cannot hold goes into the other factor, so a subnormal rounds only once.
  Number scale = atLeast(exponent, int64_t{1} << x.fractionBits());
  Number factor = twice.bits() + (exponent - scale);
  // The integer arithmetic loses a NaN, and x - x brings it back.
  return mulAdd(factor.asFloat(), scale.asFloat(), x - x); // NOLINT(misc-redundant-expression)
}

Number expOfModerate(Number x, ArrayRef<double> expm1Tail) {
  Reduced reduced = reduce(x, x.bias());
  Number scale = reduced.exponent().asFloat();
  return mulAdd(expm1Near0(reduced.r, expm1Tail), scale, scale);
}

Number preciseExp(Pair x) {
  Number high = atMost(atLeast(x.high, -746), overflowing(x.high));
  Number low = select(equal(high, x.high), x.low, 0);
  double shifter = shifterOf(high) + 2 * static_cast<double>(high.bias());
  Number shifted = mulAdd(high, std::numbers::log2e, shifter);
  Number n = shifted - shifter;
  // The reduced argument is r + slight, where r is exact and the square of slight is nothing.
  Number r = mulAdd(n, -coefficients::ln2Double[0], high);
  Number slight = mulAdd(n, -coefficients::ln2Double[1], low);

  static_assert(coefficients::expm1Double[0] == 0.5);
  Pair square = exactProduct(r, r);
  Pair sum = exactSum(r.like(1), r) + square.high * 0.5;
  Number cubic = hornerInPairs(r, square.high, fullTail(r).drop_front());
  Number rest = mulAdd(cubic, square.high * r, mulAdd(square.low, 0.5, sum.low));
  Number result = sum.high + mulAdd(sum.high + rest, slight, rest);

  // 2^n in two factors, which are both normal.
  Number first = shiftRightLogical(shifted.bits(), 1) << high.fractionBits();
  Number second = (shifted.bits() << high.fractionBits()) - first;
  return result * first.asFloat() * second.asFloat();
}

Number expm1(Number x) {
  Reduced reduced = reduce(atMost(atLeast(x, -40), overflowing(x)), x.bias() - 1);
  Number halfScale = reduced.exponent().asFloat();
  Number half = mulAdd(expm1Near0(reduced.r, fullTail(x)), halfScale, halfScale - 0.5);
  // Halving would lose a subnormal's last bit, and the sum the sign of a zero.
  return select(abs(x) < 0x1p-60, x, half + half);
}

Number tanh(Number x) {
  // tanh(a) = expm1(2a) / (expm1(2a) + 2), which has rounded to 1 by a = 20.
  Number a = atMost(abs(x), 20);
  Reduced reduced = reduce(a + a, x.bias());
  Number scale = reduced.exponent().asFloat();
  Number grown = mulAdd(expm1Near0(reduced.r, fullTail(x)), scale, scale - 1);
  return withSignOf(grown / (grown + 2), x);
}

Number sinh(Number x) {
  // 2 sinh(a) = expm1(a) + expm1(a) / (expm1(a) + 1)
  Number quarter = quarterOfExp(x, 1);
  Number half = quarter + quarter / mulAdd(quarter, 4, 1);
  return select(abs(x) < 0x1p-60, x, withSignOf(half + half, x));
}

Number cosh(Number x) {
  Number quarter = quarterOfExp(x, 0);
  return mulAdd(quarter, 2, x.like(0.125) / quarter);
}

} // namespace oblea::scalar
