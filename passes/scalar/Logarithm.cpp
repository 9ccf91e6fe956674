// The logarithms, which start from x = 2^e (1 + f) with 1 + f between sqrt(1/2) and sqrt(2), and
// the inverse hyperbolic functions, which are made of them.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace oblea::scalar {
namespace {

struct Decomposed {
  Number f;
  /// An integer as wide as `f`.
  Number e;
};

/// `bits` are those of a positive float, whose exponent field may go below 1 as a signed number.
Decomposed decompose(Number bits, int fractionBits) {
  constexpr double low = std::numbers::sqrt2 / 2;
  int64_t lowBits = bits.width() == 32 ? std::bit_cast<int32_t>(static_cast<float>(low))
                                       : std::bit_cast<int64_t>(low);
  Number above = bits - lowBits;
  Number fraction = above & ((int64_t{1} << fractionBits) - 1);
  return {(fraction + lowBits).asFloat() - 1, above >> fractionBits};
}

/// The bits of `x`, with a subnormal normalized at the price of an exponent field below 1.
Number normalizedBits(Number x) {
  int shift = x.fractionBits();
  Number bits = x.bits();
  int64_t smallestNormal = int64_t{1} << shift;
  if (x.width() == 64)
    return select(bits < smallestNormal, (x * 0x1p52).bits() - (int64_t{52} << shift), bits);
  // Converting the bits as an integer normalizes them, and leaves the multipliers free.
  int64_t converted = (x.bias() + shift) << shift;
  Number shortfall = atMost(bits.toFloat(32).bits(), converted) - converted;
  return atLeast(bits, smallestNormal) + shortfall;
}

/// 2 atanh(s) = log(1 + f) for s = f / (2 + f), and 2s = f - s f keeps the leading term exact.
/// Returns `log(1 + f) - f`.
Number atanhCorrection(Number f, ArrayRef<double> polynomial) {
  Number s = f / (f + 2);
  Number square = s * s;
  return s * mulAdd(horner(square, polynomial), square, -f);
}

/// e log(2) + log(1 + f)
Number recombine(Decomposed parts) {
  Number f = parts.f;
  Number e = parts.e.toInteger(32).toFloat(f.width());
  auto addParts = [&](Number correction, ArrayRef<double> ln2) {
    return mulAdd(e, ln2[0], f) + mulAdd(e, ln2[1], correction);
  };
  if (f.width() == 64)
    return addParts(atanhCorrection(f, coefficients::atanhDouble), coefficients::ln2Double);
  Number square = f * f;
  Number tail = hornerInPairs(f, square, coefficients::logSingle);
  if (f.site().target.hasFma)
    return mulAdd(e, std::numbers::ln2, mulAdd(tail, square, f));
  return addParts(tail * square, coefficients::ln2Single);
}

/// Corrects `result` where `x` is zero, negative, infinite or NaN.
Number withSpecialValues(Number result, Number x) {
  double largest =
      x.width() == 32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  // x - largest is below the logarithm of every finite x, and is x for infinity and NaN.
  result = atLeast(x - largest, result);
  return nanWhere(x < 0, select(unequal(x, 0), result, -infinity));
}

/// The logarithm times a pair, with enough bits to be exact at the powers of the base.
Number scaledLog(Number x, ArrayRef<double> factor) {
  if (x.width() == 32)
    return (wideLog(x) * factor[0]).toFloat(32);
  Pair natural = preciseLog(x);
  Pair product = natural * Pair{x.like(factor[0]), x.like(factor[1])};
  return select(abs(natural.high) < infinity, product.high + product.low, natural.high);
}

/// `log1p(moderate)`, or `log(2 a)` where `a` is so large that the two agree.
Number logOfDoubleOr(Number a, Number moderate) {
  Number isLarge = a > 0x1p28;
  return log1p(select(isLarge, a - 1, moderate)) + select(isLarge, a.like(std::numbers::ln2), 0);
}

} // namespace

Number log2(Number x) { return scaledLog(x, coefficients::log2OfE); }

Number log10(Number x) { return scaledLog(x, coefficients::log10OfE); }

Number asinh(Number x) {
  Number a = abs(x);
  return withSignOf(logOfDoubleOr(a, a + a * a / (sqrt(mulAdd(a, a, 1)) + 1)), x);
}

Number acosh(Number x) {
  Number t = x - 1;
  return nanWhere(x < 1, logOfDoubleOr(x, t + sqrt(mulAdd(t, t, t + t))));
}

Number atanh(Number x) {
  Number a = abs(x);
  Number twice = a + a;
  // Up to one half, only a small term carries the quotient's error.
  Number isSmall = a < 0.5;
  Number ratio = select(isSmall, twice * a, twice) / (a.like(1) - a) + select(isSmall, twice, 0);
  return withSignOf(nanWhere(a > 1, log1p(ratio) * 0.5), x);
}

Number log(Number x) {
  return withSpecialValues(recombine(decompose(normalizedBits(x), x.fractionBits())), x);
}

Number log1p(Number x) {
  Number sum = x + 1;
  Decomposed parts = decompose(sum.bits(), x.fractionBits());
  // What rounding took from the sum goes back into f, scaled by 2^-e or, if that underflows, by 0.
  Number scale = atLeast(parts.e.like(x.bias()) - parts.e, 0) << x.fractionBits();
  parts.f = mulAdd(x - (sum - 1), scale.asFloat(), parts.f);
  return withSignOf(withSpecialValues(recombine(parts), sum), x);
}

Number wideLog(Number x) {
  Decomposed parts = decompose(normalizedBits(x), x.fractionBits());
  Number f = parts.f.toFloat(64);
  Number e = withSpecialValues(parts.e.toFloat(32), x).toFloat(64);
  return mulAdd(e, std::numbers::ln2, f + atanhCorrection(f, coefficients::atanhForPow));
}

Pair preciseLog(Number x) {
  Decomposed parts = decompose(normalizedBits(x), x.fractionBits());
  Number f = parts.f;
  Number e = parts.e.toInteger(32).toFloat(64);
  // log(1 + f) = 2 atanh(s) + (f - s (2 + f)) / (1 + s), to first order in the quotient's error.
  Number s = f / (f + 2);
  Pair product = exactProduct(s, f);
  Number missed = (f - (s + s) - product.high - product.low) / (s + 1);

  Pair square = exactProduct(s, s);
  Pair twoThirds{s.like(coefficients::twoThirds[0]), s.like(coefficients::twoThirds[1])};
  Pair tail =
      square * s * (twoThirds + square.high * horner(square.high, coefficients::atanhPrecise));
  Pair sum = exactSum(e * coefficients::ln2Double[0], s + s) + tail.high;
  return {withSpecialValues(sum.high, x),
          mulAdd(e, coefficients::ln2Double[1], sum.low + (tail.low + missed))};
}

} // namespace oblea::scalar
