// The error function, its complement and its inverse.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

namespace oblea::scalar {

using namespace coefficients;

Number erf(Number x) {
  bool isSingle = x.width() == 32;
  // From here on the result has rounded to 1.
  Number a = atMost(abs(x), isSingle ? 4 : 6);
  Number centre = mulAdd(horner(a * a, forWidth(x, erfCentreSingle, erfCentreDouble)), a, a);
  Number exponent = isSingle ? horner(a, erfTailSingle) : horner(a - 1, erfTailDouble);
  Number complement = expOfModerate(exponent, forWidth(x, expm1Single, expm1Double));
  return withSignOf(select(a < 1, centre, a.like(1) - complement), x);
}

Number erfc(Number x) {
  bool isSingle = x.width() == 32;
  // From here on the result has rounded to 0.
  Number a = atMost(abs(x), isSingle ? 10.5 : 27.5).toFloat(64);
  Number t = (a - 4) / (a + 4);
  Number tail = a;
  if (isSingle) {
    tail = expOfModerate(-(a * a), expm1ForPow) * (horner(t, erfcSingle) + 1) / mulAdd(a, 2, 1);
  } else {
    // The divisor's rounding error goes into the polynomial.
    Number divisor = mulAdd(a, 2, 1);
    Number excess = horner(t, erfcDouble) - (a + a - (divisor - 1)) / divisor;
    Number share = preciseExp(exactProduct(-a, a)) / divisor;
    // Near 0 the rounding of t would show.
    Number centre = mulAdd(horner(a * a, erfCentreDouble), -a, a.like(1) - a);
    tail = select(a < 0.5, centre, mulAdd(share, excess, share));
  }
  return select(x < 0, a.like(2) - tail, tail).toFloat(x.width());
}

Number erfinv(Number x) {
  Number a = abs(x);
  Number w = -log((a.like(1) - a) * (a + 1));
  Number centre = horner(w - 3.125, forWidth(x, erfinvCentreSingle, erfinvCentreDouble));
  return x * replaceWhere(w > 6.25, centre, [&]() -> SmallVector<Number> {
           Number root = sqrt(w);
           Number tail = x.width() == 32 ? horner(root - 3.25, erfinvTailSingle)
                                         : horner((root - 4) / (root + 4), erfinvTailDouble);
           return {select(equal(a, 1), a.like(infinity), tail)};
         })[0];
}

} // namespace oblea::scalar
