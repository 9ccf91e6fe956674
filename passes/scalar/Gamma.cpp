// lgamma and digamma, in float64: a polynomial near their zeros, steps of 1 towards it, a series
// for large arguments, and a reflection for negative ones.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

#include <numbers>

namespace oblea::scalar {
namespace {

using namespace coefficients;

/// From here on the series are used.
constexpr int large = 8;

Number positiveLgamma(Number x) {
  // gamma(x) is gamma(2 + t) times the factors from x - 1 down to 2 + t, or over those from x up.
  Number whole = round(x);
  Number t = x - whole;
  Number factors = select(whole < 1, mulAdd(x, x, x), select(whole < 2, x, 1));
  for (int step = 1; step <= large - 2; ++step)
    factors = select(whole >= step + 2, factors * (x - step), factors);
  Number isLarge = x >= large;
  Pair logarithm = preciseLog(select(isLarge, x, factors));
  Number sign = select(whole < 2, x.like(-1), 1);
  Number near = mulAdd(horner(t, lgammaCentre), t, sign * logarithm.high) + sign * logarithm.low;

  Number reciprocal = x.like(1) / x;
  Number series = mulAdd(horner(reciprocal * reciprocal, lgammaTail), reciprocal, stirling[0]);
  Number far = mulAdd(x - 0.5, logarithm.high - 1 + logarithm.low, series);
  return select(equal(x, 0) | equal(x, infinity), x.like(infinity), select(isLarge, far, near));
}

Number positiveDigamma(Number x) {
  // digamma(x) is digamma(y), for y from 1 to 2, plus the reciprocals from x - 1 down to y.
  Number isSmall = x < 1;
  Number y = select(isSmall, x + 1, x);
  Number top = select(isSmall, x.like(-1), 0);
  Number bottom = select(isSmall, x, 1);
  for (int step = 1; step <= large - 2; ++step) {
    Number steps = x >= step + 1;
    y = select(steps, x - step, y);
    top = select(steps, mulAdd(top, y, bottom), top);
    bottom = select(steps, bottom * y, bottom);
  }
  Number fromZero = y - digammaZero[0] - digammaZero[1];
  Number near = mulAdd(fromZero / y, horner(y - 1.5, digammaCentre), top / bottom);

  Number reciprocal = x.like(1) / x;
  Number series = mulAdd(horner(reciprocal * reciprocal, digammaTail), reciprocal, -0.5);
  return select(x >= large, mulAdd(series, reciprocal, log(x)), near);
}

/// `positive(x)`, or for a negative `x`, `reflect` of `positive(-x)` and of `x` less the nearest
/// integer.
Number reflected(Number narrow, llvm::function_ref<Number(Number)> positive,
                 llvm::function_ref<Number(Number, Number, Number)> reflect) {
  Number x = narrow.toFloat(64);
  Number mirrored = positive(abs(x));
  return replaceWhere(
             x.bits() < 0, mirrored,
             [&]() -> SmallVector<Number> { return {reflect(x, mirrored, x - round(x))}; })[0]
      .toFloat(narrow.width());
}

} // namespace

Number lgamma(Number x) {
  return reflected(x, positiveLgamma, [](Number x, Number mirrored, Number rest) {
    // gamma(x) gamma(-x) = -pi / (x sin(pi x)), which for a tiny x is -1 / x^2.
    Number product = abs(x * sin(rest * std::numbers::pi)) * std::numbers::inv_pi;
    Number isPole = equal(rest, 0) | equal(x, -infinity);
    return select(isPole, x.like(infinity),
                  select(x > -0x1p-60, mirrored, -log(product) - mirrored));
  });
}

Number digamma(Number x) {
  return reflected(x, positiveDigamma, [](Number x, Number mirrored, Number rest) {
    Number angle = rest * std::numbers::pi;
    Number general = mirrored - x.like(1) / x - cos(angle) * std::numbers::pi / sin(angle);
    return select(x > -0x1p-60, -mirrored, nanWhere(equal(rest, 0), general));
  });
}

} // namespace oblea::scalar
