// The primitives that take more than a few instructions. docs/math.md has methods and bounds.
#pragma once

#include "passes/scalar/Pair.h"

namespace oblea::scalar {

// Each takes float32 or float64, apart from `exp2`, which takes float32.

/// One for each `Oblea_Function` of MapOps.td.
#define OBLEA_DECLARE(Kind, name) Number name(Number x);
OBLEA_MATH_FUNCTIONS(OBLEA_DECLARE)
#undef OBLEA_DECLARE
Number pow(Number x, Number y);
Number fmod(Number x, Number y);
Number atan2(Number y, Number x);
Number hypot(Number x, Number y);

/// `exp(x)`, for an `x` whose result is a normal number. `expm1Tail` sets the accuracy: it is P in
/// `expm1(r) = r + r^2 P(r)`.
Number expOfModerate(Number x, ArrayRef<double> expm1Tail);
/// The logarithm of a float32 that is not negative, as a float64 with about 37 good bits.
Number wideLog(Number x);
/// The logarithm of a float64 that is not negative, with about 64 good bits. The low part means
/// nothing where the high one is not finite.
Pair preciseLog(Number x);
/// `exp(x)` for a pair of float64, with an error before the last rounding of about 0.02 ulp.
Number preciseExp(Pair x);

/// The first two words of Philox-4x32-10, the first in the low half.
Number philox(Number key, Number counter);

/// The language's cast. `from` and `to` are language types.
Number convert(Number x, Type from, Type to);

} // namespace oblea::scalar
