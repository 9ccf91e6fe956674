// Casts between the element types. Each rounds at most once.
#include "passes/scalar/Functions.h"

#include <cmath>

namespace oblea::scalar {
namespace {

/// Processors with FMA also convert float16. Elsewhere LLVM would make a call for each lane.
bool convertsFloat16(Number x) { return x.site().target.hasFma; }

Number widenFloat16(Number half) {
  if (convertsFloat16(half))
    return half.asFloat().toFloat(32);
  Number bits = half.zeroExtend(32);
  Number magnitude = (bits & 0x7fff) << 13;
  // Multiplying moves the exponent's bias, and normalizes subnormals.
  Number finite = (magnitude.asFloat() * 0x1p112).bits();
  Number result = select(magnitude < (0x7c00 << 13), finite, magnitude | 0x7f800000);
  return (result | ((bits & 0x8000) << 16)).asFloat();
}

/// Drops the low `count` bits, rounding to nearest and ties to even.
Number roundOff(Number bits, int count) {
  Number odd = shiftRightLogical(bits, count) & 1;
  return shiftRightLogical(bits + ((1 << (count - 1)) - 1) + odd, count);
}

Number narrowToFloat16(Number x) {
  if (convertsFloat16(x))
    return x.toFloat(16).bits();
  Number a = atMost(abs(x), 65536);
  Number normal = roundOff(a.bits() - ((127 - 15) << 23), 13);
  // An ulp of 0.5 in float32 is the smallest float16.
  Number subnormal = (a + 0.5).bits() - a.like(0.5).bits();
  Number result = select(a < 0x1p-14, subnormal, normal);
  result = select(isNan(x), result.like(0x7e00), result);
  return (result | shiftRightLogical(signBit(x), 16)).toInteger(16);
}

Number narrowToBFloat16(Number x) {
  Number rounded = roundOff(x.bits(), 16);
  return select(isNan(x), rounded.like(0x7fc0), rounded).toInteger(16);
}

/// A float32 that rounds to the same half as `x` does. An inexact result is made odd, so that it
/// cannot be taken for a tie.
Number roundToOddSingle(Number x) {
  if (x.width() <= 8 || x.element().isF32())
    return x.toFloat(32);
  if (x.element().isInteger(64)) {
    Number isWide = (x >= (int64_t{1} << 53)) | (x <= -(int64_t{1} << 53));
    x = select(isWide, (x | ((x & 0x7ff) + 0x7ff)) & ~0x7ff, x);
  }
  x = x.toFloat(64);
  Number nearest = x.toFloat(32);
  Number size = abs(x), roundedSize = abs(nearest.toFloat(64));
  Number up = roundedSize > size, down = roundedSize < size;
  return ((nearest.bits() - up.zeroExtend(32)) | (up | down).zeroExtend(32)).asFloat();
}

/// LLVM's saturating conversion would go lane by lane on x86.
Number saturate(Number x, Type to) {
  int width = static_cast<int>(to.getIntOrFloatBitWidth());
  // The unsigned types are narrow enough to go through int32.
  if (to.isUnsignedInteger())
    return atMost(select(x > 0, x, 0), (1 << width) - 1).toInteger(32).toInteger(width);
  double limit = std::ldexp(1, width - 1);
  // Converting a value out of range gives poison, which the selects leave behind.
  Number result = atLeast(x, -limit).toInteger(width);
  result = select(x < limit, result, (uint64_t{1} << (width - 1)) - 1);
  return select(isNan(x), result.like(0), result);
}

} // namespace

Number convert(Number x, Type from, Type to) {
  if (from == to)
    return x;
  if (from.isF16())
    x = widenFloat16(x);
  else if (from.isBF16())
    x = (x.zeroExtend(32) << 16).asFloat();

  if (to.isF16())
    return narrowToFloat16(roundToOddSingle(x));
  if (to.isBF16())
    return narrowToBFloat16(roundToOddSingle(x));
  int width = static_cast<int>(to.getIntOrFloatBitWidth());
  if (isa<mlir::FloatType>(to))
    return x.toFloat(width);
  if (width == 1)
    return unequal(x, 0);
  return x.isFloat() ? saturate(x, to) : x.toInteger(width);
}

} // namespace oblea::scalar
