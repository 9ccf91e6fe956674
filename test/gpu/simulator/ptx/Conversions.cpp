// cvt. The common forms use the processor's conversions, and the rest go through Floats.h.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Floats.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

#include <algorithm>

namespace oblea::sim {
namespace {

enum { Saturates = 1, ToIntegral = 2 };

uint64_t largest(Type type) { return lowBits(type.bits - (type.kind == Type::Signed)); }

double roundToIntegral(double value, Rounding rounding) {
  return rounding == Rounding::Nearest ? __builtin_rint(value)
         : rounding == Rounding::Zero  ? __builtin_trunc(value)
         : rounding == Rounding::Down  ? __builtin_floor(value)
                                       : __builtin_ceil(value);
}

uint64_t saturateInteger(Lane x) {
  uint64_t value = x.source.extend(x.a);
  if (x.a & x.source.signBit())
    return std::max(static_cast<int64_t>(value), static_cast<int64_t>(-x.type.signBit()));
  return std::min(value, largest(x.type));
}

/// Always saturates. A NaN gives zero, unless either side has 64 bits.
uint64_t floatToInteger(Lane x) {
  double value = roundToIntegral(widen(x.a, x.source), x.rounding);
  if (__builtin_isnan(value))
    return x.source.bits == 64 || x.type.bits == 64 ? x.type.extend(x.type.topBit()) : 0;
  if (value >= static_cast<double>(largest(x.type)))
    return largest(x.type);
  if (value <= -static_cast<double>(x.type.signBit()))
    return -x.type.signBit();
  return value < 0 ? -static_cast<uint64_t>(-value) : static_cast<uint64_t>(value);
}

uint64_t integerToFloat(Lane x) {
  uint64_t value = x.source.extend(x.a);
  bool isNegative = x.a & x.source.signBit();
  return roundToFloat(isNegative, isNegative ? -value : value, 0, x.type, x.rounding);
}

uint64_t floatToFloat(Lane x) {
  double value = widen(x.a, x.source);
  if (x.mode & ToIntegral)
    value = roundToIntegral(value, x.rounding);
  if (x.mode & Saturates)
    value = value > 0 ? std::min(value, 1.0) : 0;
  return narrow(value, x.type, x.rounding);
}

Compute betweenFloats(Detail detail) {
  if (detail.type == f32 && detail.source == f32 && detail.mode == ToIntegral)
    return lanewise([](Lane x) {
      return toBits(static_cast<float>(roundToIntegral(asFloat(x.a), x.rounding)));
    });
  if (detail.mode == 0 && detail.rounding == Rounding::Nearest) {
    if (detail.type == f64 && detail.source == f32)
      return lanewise([](Lane x) { return toBits(static_cast<double>(asFloat(x.a))); });
    if (detail.type == f32 && detail.source == f64)
      return lanewise([](Lane x) { return toBits(static_cast<float>(asDouble(x.a))); });
  }
  return lanewise([](Lane x) { return floatToFloat(x); });
}

/// Takes the modifiers that the two types call for.
Compute takeConversion(Decoder &decoder, Detail &detail) {
  Type from = detail.source, to = detail.type;
  Decoder::Names toIntegral = {"rni", "rzi", "rmi", "rpi"}, toFloat = {"rn", "rz", "rm", "rp"};
  if (to.isInteger()) {
    bool saturates = decoder.accept("sat");
    if (from.isInteger())
      return saturates ? lanewise([](Lane x) { return saturateInteger(x); })
                       : lanewise([](Lane x) { return x.type.extend(x.source.extend(x.a)); });
    detail.rounding = static_cast<Rounding>(decoder.expectOneOf(toIntegral));
    return lanewise([](Lane x) { return floatToInteger(x); });
  }
  if (from.isInteger()) {
    detail.rounding = static_cast<Rounding>(decoder.expectOneOf(toFloat));
    return lanewise([](Lane x) { return integerToFloat(x); });
  }
  if (to.kind == Type::Float && !to.isPair && decoder.accept("sat"))
    detail.mode |= Saturates;
  if (to.bits < from.bits) {
    detail.rounding = static_cast<Rounding>(decoder.expectOneOf(toFloat));
  } else if (to == from) {
    if (std::optional<unsigned> position = decoder.acceptOneOf(toIntegral)) {
      detail.rounding = static_cast<Rounding>(*position);
      detail.mode |= ToIntegral;
    }
  } else if (to.bits == from.bits) {
    detail.rounding = decoder.acceptRounding().value_or(Rounding::Nearest);
  }
  return betweenFloats(detail);
}

} // namespace

bool decodeConversion(Decoder &decoder) {
  if (!decoder.is("cvt"))
    return false;
  Detail detail;
  detail.source = decoder.takeType("u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f32 f64");
  detail.type = decoder.takeType("u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f32 f64 f16x2 bf16x2");
  if (std::min(detail.source.bits, detail.type.bits) == 8 &&
      (detail.source.kind == Type::BFloat || detail.type.kind == Type::BFloat))
    decoder.refuse("bf16 does not convert to or from bytes");
  Compute compute = takeConversion(decoder, detail);
  Register result = decoder.output(decoder.nextOperand(), detail.type, detail.type.isInteger());
  Register value = decoder.input(decoder.nextOperand(), detail.source, detail.source.isInteger());
  if (!detail.type.isPair) {
    decoder.emit(compute, detail, result, {value});
    return true;
  }
  if (detail.source != f32)
    decoder.refuse("a pair is made from two f32");
  Register high = decoder.emitTemporary(compute, detail, {value});
  decoder.emitJoin(result, decoder.emitTemporary(compute, detail, {decoder.input(f32)}), high, 16);
  return true;
}

} // namespace oblea::sim
