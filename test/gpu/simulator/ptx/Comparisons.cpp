// setp, testp and selp.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Floats.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

namespace oblea::sim {
namespace {

/// A comparison is the set of the outcomes that satisfy it.
enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename Value> uint64_t satisfies(Value a, Value b, uint64_t outcomes) {
  uint64_t position = a < b ? 0 : a == b ? 1 : a > b ? 2 : 3;
  return outcomes >> position;
}

uint8_t takeOutcomes(Decoder &decoder, Type type) {
  // Each list is in the order of its sets' values.
  if (type.kind == Type::Bits)
    return decoder.expectOneOf({"eq", "ne"}) ? Less | Greater : Equal;
  if (type.isFloat())
    return 1 + decoder.expectOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                    "leu", "gtu", "neu", "geu"});
  if (type.kind == Type::Unsigned)
    if (std::optional<unsigned> position =
            decoder.acceptOneOf({"lo", "eq", "ls", "hi", "ne", "hs"}))
      return 1 + *position;
  return 1 + decoder.expectOneOf({"lt", "eq", "le", "gt", "ne", "ge"});
}

Compute comparing(Type type) {
  if (!type.isFloat())
    return lanewise(
        [](Lane x) { return satisfies(x.type.ordered(x.a), x.type.ordered(x.b), x.mode); });
  if (type == f32)
    return lanewise([](Lane x) { return satisfies(asFloat(x.a), asFloat(x.b), x.mode); });
  if (type == f64)
    return lanewise([](Lane x) { return satisfies(asDouble(x.a), asDouble(x.b), x.mode); });
  return lanewise([](Lane x) { return satisfies(widen(x.a, x.type), widen(x.b, x.type), x.mode); });
}

void decodeSetPredicate(Decoder &decoder) {
  Type type = decoder.takeType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64 f16 f16x2 bf16 bf16x2");
  Detail detail{.type = type, .mode = takeOutcomes(decoder, type)};
  const Operand &results = decoder.nextOperand();
  bool hasTwo = results.kind == Operand::Pair;
  if (type.bits == 16 && type.isFloat() && type.isPair != hasTwo)
    decoder.refuse("needs one result for each half");
  Register first = decoder.output(hasTwo ? results.parts[0] : results, pred);
  Register a = decoder.input(type), b = decoder.input(type);
  std::optional<unsigned> logic = decoder.acceptOneOf({"and", "or", "xor"});
  if (!logic && !hasTwo) {
    decoder.emit(comparing(type), detail, first, {a, b});
    return;
  }

  // The second result is for the upper half of a pair, or else for the opposite comparison.
  Register values[2] = {decoder.emitTemporary(comparing(type), detail, {a, b})};
  values[1] = type.isPair
                  ? decoder.emitTemporary(comparing(type), detail,
                                          {decoder.shiftedDown(a, 16), decoder.shiftedDown(b, 16)})
                  : decoder.emitTemporary(invertLanes(), {}, {values[0]});
  if (logic) {
    Register other = decoder.input(pred);
    for (Register value : values)
      decoder.emit(lanewise([](Lane x) {
                     return x.mode == 0 ? x.a & x.b : x.mode == 1 ? x.a | x.b : x.a ^ x.b;
                   }),
                   {.mode = static_cast<uint8_t>(*logic)}, value, {value, other});
  }
  Register targets[2] = {first, hasTwo ? decoder.output(results.parts[1], pred) : Sink};
  // A result that is also the guard must be written last.
  unsigned last = decoder.kernel.steps.back().guard == first ? 0 : 1;
  for (unsigned i : {1 - last, last})
    decoder.emit(copyLanes(), {}, targets[i], {values[i]});
}

void decodeTest(Decoder &decoder) {
  enum Class : uint8_t { Zero = 1, Subnormal = 2, Normal = 4, Infinite = 8, Nan = 16 };
  // PTX counts zero as normal.
  static constexpr uint8_t classes[] = {
      Zero | Subnormal | Normal, Infinite, Nan - 1, Nan, Zero | Normal, Subnormal};
  Detail detail{.type = decoder.takeType("f32 f64"),
                .mode = classes[decoder.expectOneOf(
                    {"finite", "infinite", "number", "notanumber", "normal", "subnormal"})]};
  Register result = decoder.output(pred);
  decoder.emit(lanewise([](Lane x) {
                 uint64_t size = magnitude(x.a, x.type);
                 unsigned position = (size > 0) + (size > lowBits(fractionBits(x.type))) +
                                     (size >= infinity(x.type)) + (size > infinity(x.type));
                 return x.mode >> position;
               }),
               detail, result, {decoder.input(detail.type)});
}

void decodeSelection(Decoder &decoder) {
  Type type = decoder.takeType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  Register result = decoder.output(type);
  decoder.emit(lanewise([](Lane x) { return x.c & 1 ? x.a : x.b; }), {}, result,
               {decoder.input(type), decoder.input(type), decoder.input(pred)});
}

} // namespace

bool decodeComparison(Decoder &decoder) {
  if (decoder.is("setp"))
    decodeSetPredicate(decoder);
  else if (decoder.is("testp"))
    decodeTest(decoder);
  else if (decoder.is("selp"))
    decodeSelection(decoder);
  else
    return false;
  return true;
}

} // namespace oblea::sim
