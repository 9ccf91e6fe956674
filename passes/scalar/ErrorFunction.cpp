// erf: a polynomial around 0, and the exponential of one further out.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

namespace oblea::scalar {

Number erf(Number x) {
  using namespace coefficients;
  bool isSingle = x.width() == 32;
  // From here on the result has rounded to 1.
  Number a = atMost(abs(x), isSingle ? 4 : 6);
  Number centre = mulAdd(horner(a * a, forWidth(x, erfCentreSingle, erfCentreDouble)), a, a);
  Number exponent = isSingle ? horner(a, erfTailSingle) : horner(a - 1, erfTailDouble);
  Number complement = expOfModerate(exponent, forWidth(x, expm1Single, expm1Double));
  return (select(a < 1, centre, a.like(1) - complement).bits() | signBit(x)).asFloat();
}

} // namespace oblea::scalar
