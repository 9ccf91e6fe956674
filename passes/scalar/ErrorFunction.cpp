// erf: a polynomial around 0, and the exponential of one further out.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

namespace oblea::scalar {

Number erf(Number x) {
  if (x.width() == 64)
    return callLibm("erf", x);
  Number a = atMost(abs(x), 4);
  Number centre = mulAdd(horner(a * a, coefficients::erfCentre), a, a);
  Number complement = expOfModerate(horner(a, coefficients::erfTail), coefficients::expm1Single);
  return (select(a < 1, centre, a.like(1) - complement).bits() | signBit(x)).asFloat();
}

} // namespace oblea::scalar
