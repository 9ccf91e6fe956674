#include "test/ulp/Reference.h"

#include <numbers>

namespace oblea::ulp {

long double erfinv(long double x) {
  long double a = std::abs(x);
  if (!(a < 1))
    return a == 1 ? x * HUGE_VALL : NAN;
  // Newton's method, which in the tail follows the logarithm of the complement.
  long double y = a;
  for (int round = 0; round < 10; ++round) {
    long double slope = 2 * std::numbers::inv_sqrtpi_v<long double> * std::exp(-y * y);
    y += a < 0.5 ? (a - std::erf(y)) / slope
                 : std::log(std::erfc(y) / (1 - a)) * std::erfc(y) / slope;
  }
  return std::copysign(y, x);
}

long double digamma(long double x) {
  constexpr long double pi = std::numbers::pi_v<long double>;
  if (x == 0 || std::isnan(x) || x == HUGE_VALL)
    return x == 0 ? -1 / x : x;
  if (x < 0)
    return x == std::round(x) ? NAN : digamma(1 - x) - pi / std::tan(pi * (x - std::round(x)));
  // The difference from the value at its zero, with the distance to that as a factor of each term.
  constexpr double zero = 1.4616321449683622, zeroRest = 9.549995429965697e-17;
  constexpr int steps = 40;
  long double distance = x - zero - zeroRest;
  long double root = static_cast<long double>(zero) + zeroRest;
  long double sum = 0;
  for (int k = steps - 1; k >= 0; --k)
    sum += 1 / ((x + k) * (root + k));
  long double far = x + steps, farRoot = root + steps;
  long double u = 1 / (far * far), v = 1 / (farRoot * farRoot);
  long double series = 0, slope = 0;
  for (long double term : {1.0L / 132, -1.0L / 240, 1.0L / 252, -1.0L / 120, 1.0L / 12, 0.0L}) {
    slope = slope * v + series;
    series = series * u + term;
  }
  sum += 1 / (2 * far * farRoot) + slope * (far + farRoot) * u * v;
  return distance * sum + std::log1p(distance / farRoot);
}

} // namespace oblea::ulp
