// Floats of the four formats as bits. A double holds any of them exactly.
#pragma once

#include "test/gpu/simulator/ptx/Kernel.h"

#include <bit>

namespace oblea::sim {

inline float asFloat(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
inline double asDouble(uint64_t bits) { return std::bit_cast<double>(bits); }

/// Below 64 bits, a GPU's arithmetic has one NaN.
inline uint64_t canonicalNan(Type type) { return type.topBit() - 1; }
inline uint64_t toBits(float value) {
  return __builtin_isnan(value) ? canonicalNan(f32) : std::bit_cast<uint32_t>(value);
}
inline uint64_t toBits(double value) { return std::bit_cast<uint64_t>(value); }

inline unsigned fractionBits(Type type) {
  return type.kind == Type::BFloat ? 7 : type.bits == 16 ? 10 : type.bits == 32 ? 23 : 52;
}
inline uint64_t infinity(Type type) { return canonicalNan(type) & ~lowBits(fractionBits(type)); }
inline uint64_t magnitude(uint64_t bits, Type type) { return bits & (type.topBit() - 1); }
inline bool isNan(uint64_t bits, Type type) { return magnitude(bits, type) > infinity(type); }

/// An integer that compares as a float does that is not NaN, except that -0 is below +0.
inline int64_t floatOrder(uint64_t bits, Type type) {
  return static_cast<int64_t>(bits & type.topBit() ? ~magnitude(bits, type)
                                                   : magnitude(bits, type));
}

double widen(uint64_t bits, Type type);
uint64_t narrow(double value, Type type, Rounding rounding = Rounding::Nearest);
/// Rounds `significand * 2^exponent` once.
uint64_t roundToFloat(bool isNegative, uint64_t significand, int exponent, Type type,
                      Rounding rounding);

} // namespace oblea::sim
