#include "test/gpu/simulator/ptx/Floats.h"

#include <algorithm>

namespace oblea::sim {

double widen(uint64_t bits, Type type) {
  if (type.bits == 64)
    return asDouble(bits);
  if (type.bits == 32)
    return asFloat(bits);
  if (type.kind == Type::BFloat)
    return asFloat(bits << 16);
  uint64_t size = magnitude(bits, type);
  uint64_t rebias = size >= infinity(type) ? 2047 - 31 : 1023 - 15;
  double value =
      size < 1024 ? static_cast<double>(size) * 0x1p-24 : asDouble((size << 42) + (rebias << 52));
  return bits & type.topBit() ? -value : value;
}

uint64_t narrow(double value, Type type, Rounding rounding) {
  uint64_t bits = toBits(value);
  if (type.bits == 64)
    return bits;
  if (isNan(bits, f64))
    return canonicalNan(type);
  bool isNegative = bits >> 63;
  if (magnitude(bits, f64) == infinity(f64))
    return (isNegative ? type.topBit() : 0) | infinity(type);
  int exponent = static_cast<int>(magnitude(bits, f64) >> 52);
  uint64_t significand = (bits & lowBits(52)) | uint64_t{exponent != 0} << 52;
  return roundToFloat(isNegative, significand, std::max(exponent, 1) - 1075, type, rounding);
}

uint64_t roundToFloat(bool isNegative, uint64_t significand, int exponent, Type type,
                      Rounding rounding) {
  uint64_t sign = isNegative ? type.topBit() : 0;
  if (!significand)
    return sign;
  int fraction = static_cast<int>(fractionBits(type));
  int bias = static_cast<int>(infinity(type) >> fraction) / 2;
  int leading = std::max(63 - std::countl_zero(significand) + exponent, 1 - bias);
  int dropped = leading - fraction - exponent;

  // `tail` is what gets dropped, as a fraction of the last place.
  uint64_t kept = dropped <= 0   ? significand << -dropped
                  : dropped < 64 ? significand >> dropped
                                 : 0;
  uint64_t tail = dropped <= 0 ? 0 : dropped <= 64 ? significand << (64 - dropped) : 1;
  constexpr uint64_t half = uint64_t{1} << 63;
  bool isNearest = rounding == Rounding::Nearest;
  bool isOutward = rounding == (isNegative ? Rounding::Down : Rounding::Up);
  kept += isNearest ? tail > half || (tail == half && kept % 2) : isOutward && tail;

  // The leading bit of `kept`, and a carry out of it, add to the exponent.
  uint64_t size = (static_cast<uint64_t>(leading + bias - 1) << fraction) + kept;
  return sign | std::min(size, infinity(type) - (isNearest || isOutward ? 0 : 1));
}

} // namespace oblea::sim
