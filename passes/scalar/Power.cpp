// pow, with the special cases of C, and the powers and logarithms of two.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

#include <numbers>

namespace oblea::scalar {
namespace {

Number powSingle(Number x, Number y) {
  Number base = abs(x);
  // The error of y log(x) grows with its size, which is why this part needs float64.
  Number exponent = atMost(atLeast(y.toFloat(64) * wideLog(base), -110), 110);
  Number result = expOfModerate(exponent, coefficients::expm1ForPow).toFloat(32);

  // From 2^24 on, every float32 is an even integer. So are infinity and NaN, here.
  Number size = abs(y);
  size = select(size < 0x1p24, size, 0x1p24);
  Number whole = size.toInteger(32);
  Number fractional = unequal(whole.toFloat(32), size);
  Number sign = select(fractional, whole.like(0), signBit(x) & (whole << 31));
  result = nanWhere(fractional & (x < 0) & (base < infinity), result);
  Number isOne = equal(base, 1) & equal(abs(y), infinity);
  return select(isOne, x.like(1), (result.bits() | sign).asFloat());
}

} // namespace

Number exp2(Number x) {
  Number exponent = atMost(x, 129).toFloat(64) * std::numbers::ln2;
  Number result = expOfModerate(atLeast(exponent, -110), coefficients::expm1ForPow).toFloat(32);
  return select(x <= -150, x.like(0), result);
}

Number log2(Number x) { return (wideLog(x) * std::numbers::log2e).toFloat(32); }

Number pow(Number x, Number y) {
  Number general = x.width() == 32 ? powSingle(x, y) : callLibm("pow", {x, y});
  // This holds against any NaN, where the C library makes an exception of signalling ones.
  general = select(equal(y, 0) | equal(x, 1), x.like(1), general);
  // With a constant 2, the commonest power, LLVM keeps only the product.
  return select(equal(y, 2), x * x, general);
}

} // namespace oblea::scalar
