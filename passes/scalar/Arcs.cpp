// The inverse trigonometric functions.
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

namespace oblea::scalar {
namespace {

using namespace coefficients;

/// `quarters * pi / 2 + angle`, where `quarters` is 0, 1 or 2.
Number addRightAngles(Number quarters, Number angle) {
  ArrayRef<double> halfPi = forWidth(angle, halfPiSingle, halfPiDouble);
  return mulAdd(quarters, halfPi[0], mulAdd(quarters, halfPi[1], angle));
}

/// `asin(a)` up to one half, and `acos(a)` beyond.
Number smallerArc(Number a, Number isBeyond) {
  Number square = select(isBeyond, mulAdd(a, -0.5, 0.5), a * a);
  Number sine = select(isBeyond, sqrt(square), a);
  Number arc = mulAdd(horner(square, forWidth(a, asinSingle, asinDouble)), sine * square, sine);
  return select(isBeyond, arc + arc, arc);
}

/// For `t` from 0 to 1.
Number smallArctangent(Number t) {
  Number square = t * t;
  return mulAdd(horner(square, forWidth(t, atanSingle, atanDouble)), t * square, t);
}

} // namespace

Number asin(Number x) {
  Number isBeyond = abs(x) > 0.5;
  Number arc = smallerArc(abs(x), isBeyond);
  return withSignOf(select(isBeyond, addRightAngles(x.like(1), -arc), arc), x);
}

Number acos(Number x) {
  Number isBeyond = abs(x) > 0.5;
  Number arc = withSignOf(smallerArc(abs(x), isBeyond), x);
  return addRightAngles(select(isBeyond, select(x < 0, x.like(2), 0), 1),
                        select(isBeyond, arc, -arc));
}

Number atan(Number x) {
  Number a = abs(x);
  Number isSteep = a > 1;
  Number arc = smallArctangent(select(isSteep, a.like(1) / a, a));
  return withSignOf(select(isSteep, addRightAngles(x.like(1), -arc), arc), x);
}

Number atan2(Number y, Number x) {
  Number rise = abs(y), run = abs(x);
  Number isSteep = rise > run;
  Number ratio = select(isSteep, run, rise) / select(isSteep, rise, run);
  // Two zeros lie on the axis, and two infinities on the diagonal.
  Number arc = smallArctangent(select(equal(rise, run), select(equal(run, 0), run, 1), ratio));
  Number isLeft = x.bits() < 0;
  Number quarters = select(isSteep, x.like(1), select(isLeft, x.like(2), 0));
  return withSignOf(addRightAngles(quarters, select(isSteep ^ isLeft, -arc, arc)), y);
}

} // namespace oblea::scalar
