// pow and hypot, with the special cases of C, and the powers of two.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

#include <cmath>
#include <numbers>

namespace oblea::scalar {
namespace {

/// `base` is not negative. The error of y log(base) grows with its size, which is why that product
/// needs more bits than the result has.
Number powerOfSize(Number base, Number y) {
  // Past this limit every result is 0, 1 or infinite, and below it the product cannot overflow.
  if (base.width() == 64)
    return preciseExp(preciseLog(base) * atMost(atLeast(y, -0x1p70), 0x1p70));
  Number exponent = atMost(atLeast(y.toFloat(64) * wideLog(base), -110), 110);
  return expOfModerate(exponent, coefficients::expm1ForPow).toFloat(32);
}

Number generalPower(Number x, Number y) {
  Number base = abs(x);
  Number result = powerOfSize(base, y);

  // Floats are integers from `whole` on, and even from twice that. So are infinity and NaN, here.
  double whole = std::ldexp(1, x.fractionBits());
  Number size = abs(y);
  size = select(size < 2 * whole, size, 2 * whole);
  // The sum has the nearest integer in its low bits.
  Number shifter = select(size < whole, size.like(whole), 0);
  Number shifted = size + shifter;
  Number fractional = unequal(shifted - shifter, size);
  Number odd = shifted.bits() << (x.width() - 1);
  Number sign = select(fractional, odd.like(0), signBit(x) & odd);
  result = nanWhere(fractional & (x < 0) & (base < infinity), result);
  Number isOne = equal(base, 1) & equal(abs(y), infinity);
  return select(isOne, x.like(1), (result.bits() | sign).asFloat());
}

/// This holds against any NaN, where the C library makes an exception of signalling ones.
Number anyPower(Number x, Number y) {
  return select(equal(y, 0) | equal(x, 1), x.like(1), generalPower(x, y));
}

/// In float32, the whole powers up to 15 are products of squares. float64 has the bits to spare,
/// and leaves its range only where the result does.
Number rarerPower(Number x, Number y) {
  if (x.width() == 64)
    return anyPower(x, y);
  Number square = x.toFloat(64), product = square.like(1), rest = y;
  Number fourth = square * square * (square * square);
  for (auto [exponent, factor] : {std::pair(8, fourth * fourth), std::pair(4, fourth),
                                  std::pair(2, square * square), std::pair(1, square)}) {
    Number isUsed = rest >= exponent;
    product = product * select(isUsed, factor, 1);
    rest = select(isUsed, rest - exponent, rest);
  }
  return replaceWhere(unequal(rest, 0), product.toFloat(32),
                      [&]() -> SmallVector<Number> { return {anyPower(x, y)}; })[0];
}

} // namespace

Number exp2(Number x) {
  Number exponent = atMost(x, 129).toFloat(64) * std::numbers::ln2;
  Number result = expOfModerate(atLeast(exponent, -110), coefficients::expm1ForPow).toFloat(32);
  return select(x <= -150, x.like(0), result);
}

Number hypot(Number x, Number y) {
  Number a = abs(x).toFloat(64), b = abs(y).toFloat(64);
  // Powers of two keep the squares of float64 in range.
  Number larger = atLeast(a, b);
  auto choose = [&](double ifHuge, double ifTiny) {
    return x.width() == 32 ? a.like(1)
                           : select(larger > 0x1p500, a.like(ifHuge),
                                    select(larger < 0x1p-500, a.like(ifTiny), 1));
  };
  Number scale = choose(0x1p-600, 0x1p600);
  Number first = a * scale, second = b * scale;
  Number length = sqrt(first * first + second * second) * choose(0x1p600, 0x1p-600);
  return select(equal(a, infinity) | equal(b, infinity), x.like(infinity),
                length.toFloat(x.width()));
}

Number pow(Number x, Number y) {
  // The commonest powers are products, and where all lanes have those, nothing else runs.
  Number wide = x.toFloat(64);
  Number cube = (wide * wide * wide).toFloat(x.width());
  Number product = select(equal(y, 1), x, select(equal(y, 2), x * x, cube));
  Number isGeneral = unequal(y, 1) & unequal(y, 2) & unequal(y, 3);
  return replaceWhere(isGeneral, product,
                      [&]() -> SmallVector<Number> { return {rarerPower(x, y)}; })[0];
}

} // namespace oblea::scalar
