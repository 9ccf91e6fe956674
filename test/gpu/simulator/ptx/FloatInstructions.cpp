// Float arithmetic that IEEE 754 fixes to the bit. The .approx and .ftz forms are refused.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Floats.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

namespace oblea::sim {
namespace {

constexpr std::string_view floats = "f32 f64 f16 f16x2 bf16 bf16x2";

/// `Function` takes three floats or three doubles.
template <typename Function> Compute inPrecision(Type type, Function) {
  if (type == f32)
    return lanewise(
        [](Lane x) { return toBits(Function()(asFloat(x.a), asFloat(x.b), asFloat(x.c))); });
  return lanewise(
      [](Lane x) { return toBits(Function()(asDouble(x.a), asDouble(x.b), asDouble(x.c))); });
}

enum HalfOperation : uint8_t { Add, Subtract, Multiply, MultiplyAdd };

/// A product of halves is exact in a double. The sum is rounded to odd, so that rounding it again
/// gives what one rounding would.
uint64_t halfArithmetic(Lane x) {
  double a = widen(x.a, x.type), b = widen(x.b, x.type);
  if (x.mode == Multiply)
    return narrow(a * b, x.type);
  double left = x.mode == MultiplyAdd ? a * b : a;
  double right = x.mode == MultiplyAdd ? widen(x.c, x.type) : x.mode == Add ? b : -b;
  double sum = left + right, rightPart = sum - left;
  double error = (left - (sum - rightPart)) + (right - rightPart);
  uint64_t bits = toBits(sum);
  if (__builtin_isfinite(sum) && error != 0 && bits % 2 == 0)
    bits += (error > 0) == (sum > 0) ? 1 : -1;
  return narrow(asDouble(bits), x.type);
}

Step::Kind kindFor(Rounding rounding) {
  return rounding == Rounding::Nearest ? Step::Computation : Step::RoundedComputation;
}

/// As in add.rn.f32.f16, where all inputs but the last are halves and are widened first.
void emitMixed(Decoder &decoder, Compute compute, Detail detail, unsigned count) {
  Register result = decoder.output(f32);
  Decoder::Inputs inputs{};
  for (unsigned i = 0; i + 1 < count; ++i)
    inputs[i] = decoder.emitTemporary(
        lanewise([](Lane x) { return toBits(static_cast<float>(widen(x.a, x.type))); }), detail,
        {decoder.input(detail.type)});
  inputs[count - 1] = decoder.input(f32);
  decoder.emit(compute, detail, result, inputs);
  decoder.kernel.steps.back().kind = kindFor(detail.rounding);
}

template <typename Function>
void decodeArithmetic(Decoder &decoder, HalfOperation operation, Function function) {
  Type type = decoder.takeType(floats);
  std::optional<Rounding> rounding = decoder.acceptRounding();
  if (!rounding && operation == MultiplyAdd)
    decoder.refuse("needs a rounding modifier");
  if (!rounding && decoder.isStrict)
    decoder.refuse("without .rn, ptxas may contract this into a multiply-add");
  Detail detail{.type = type, .rounding = rounding.value_or(Rounding::Nearest), .mode = operation};
  unsigned count = operation == MultiplyAdd ? 3 : 2;
  if (type.bits > 16)
    decoder.emitUniform(inPrecision(type, function), detail, count, kindFor(detail.rounding));
  else if (!type.isPair && operation != Multiply && decoder.accept("f32"))
    emitMixed(decoder, inPrecision(f32, function), detail, count);
  else if (detail.rounding == Rounding::Nearest)
    decoder.emitUniform(lanewise([](Lane x) { return halfArithmetic(x); }), detail, count);
  else
    decoder.refuse("halves only round to nearest");
}

template <typename Function> void decodeExact(Decoder &decoder, unsigned count, Function function) {
  Type type = decoder.takeType("f32 f64");
  auto rounding = static_cast<Rounding>(decoder.expectOneOf({"rn", "rz", "rm", "rp"}));
  decoder.emitUniform(inPrecision(type, function), {.type = type, .rounding = rounding}, count,
                      kindFor(rounding));
}

enum { Maximum = 1, KeepsNan = 2 };

uint64_t extreme(Lane x) {
  bool aIsNan = isNan(x.a, x.type), bIsNan = isNan(x.b, x.type);
  if (x.mode & KeepsNan ? aIsNan || bIsNan : aIsNan && bIsNan)
    return canonicalNan(x.type);
  if (aIsNan || bIsNan)
    return aIsNan ? x.b : x.a;
  return (floatOrder(x.a, x.type) > floatOrder(x.b, x.type)) == (x.mode & Maximum) ? x.a : x.b;
}

void decodeExtreme(Decoder &decoder) {
  Detail detail{.type = decoder.takeType(floats), .mode = decoder.is("max")};
  if (detail.type != f64 && decoder.accept("NaN"))
    detail.mode |= KeepsNan;
  decoder.emitUniform(lanewise([](Lane x) { return extreme(x); }), detail, 2);
}

} // namespace

bool decodeFloat(Decoder &decoder) {
  if (decoder.is("add"))
    decodeArithmetic(decoder, Add, [](auto a, auto b, auto) { return a + b; });
  else if (decoder.is("sub"))
    decodeArithmetic(decoder, Subtract, [](auto a, auto b, auto) { return a - b; });
  else if (decoder.is("mul"))
    decodeArithmetic(decoder, Multiply, [](auto a, auto b, auto) { return a * b; });
  else if (decoder.is("fma") || decoder.is("mad"))
    decodeArithmetic(decoder, MultiplyAdd,
                     [](auto a, auto b, auto c) { return __builtin_elementwise_fma(a, b, c); });
  else if (decoder.is("div"))
    decodeExact(decoder, 2, [](auto a, auto b, auto) { return a / b; });
  else if (decoder.is("rcp"))
    decodeExact(decoder, 1, [](auto a, auto, auto) { return 1 / a; });
  else if (decoder.is("sqrt"))
    decodeExact(decoder, 1, [](auto a, auto, auto) { return __builtin_elementwise_sqrt(a); });
  else if (decoder.is("min") || decoder.is("max"))
    decodeExtreme(decoder);
  else if (decoder.is("neg"))
    decoder.emitUniform(lanewise([](Lane x) { return x.a ^ x.type.topBit(); }),
                        {decoder.takeType(floats)}, 1);
  else if (decoder.is("abs"))
    decoder.emitUniform(lanewise([](Lane x) { return magnitude(x.a, x.type); }),
                        {decoder.takeType(floats)}, 1);
  else if (decoder.is("copysign"))
    // The sign comes from the first input, unlike in C.
    decoder.emitUniform(
        lanewise([](Lane x) { return (x.a & x.type.topBit()) | magnitude(x.b, x.type); }),
        {decoder.takeType("f32 f64")}, 2);
  else
    return false;
  return true;
}

} // namespace oblea::sim
