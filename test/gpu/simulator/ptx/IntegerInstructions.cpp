// Integer arithmetic. One loop serves every width, by working on 64 bits.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

namespace oblea::sim {
namespace {

constexpr std::string_view integers = "s16 s32 s64 u16 u32 u64";
constexpr std::string_view integersAndPairs = "s16 s32 s64 u16 u32 u64 s16x2 u16x2";

uint64_t highProduct(Lane x) {
  uint64_t a = x.type.extend(x.a), b = x.type.extend(x.b);
  if (x.type.bits < 64)
    return a * b >> x.type.bits;
  auto high = static_cast<uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
  return high - (a & x.type.signBit() ? b : 0) - (b & x.type.signBit() ? a : 0);
}

/// PTX leaves division by zero to the machine. Here it gives all ones.
uint64_t quotient(Lane x) {
  uint64_t a = x.type.extend(x.a), b = x.type.extend(x.b);
  if (b == 0)
    return ~uint64_t{0};
  if (x.type.kind == Type::Unsigned)
    return a / b;
  return b == ~uint64_t{0} ? -a : static_cast<int64_t>(a) / static_cast<int64_t>(b);
}

void decodeProduct(Decoder &decoder) {
  enum { Low, High, Wide };
  unsigned part = decoder.expectOneOf({"lo", "hi", "wide"});
  Type type = decoder.takeType(part == Wide ? "s16 s32 u16 u32" : integers);
  Type resultType{type.kind, static_cast<uint8_t>(part == Wide ? 2 * type.bits : type.bits)};
  Register result = decoder.output(resultType);
  Decoder::Inputs inputs{decoder.input(type), decoder.input(type),
                         decoder.is("mad") ? decoder.input(resultType) : decoder.literal(0)};
  Compute compute =
      part == High ? lanewise([](Lane x) { return highProduct(x) + x.c; })
                   : lanewise([](Lane x) { return x.type.extend(x.a) * x.type.extend(x.b) + x.c; });
  decoder.emit(compute, {type}, result, inputs);
}

/// add.cc, addc, sub.cc and subc. For a subtraction the flag is a borrow.
void decodeWithCarry(Decoder &decoder, bool isSum, bool readsCarry, bool writesCarry) {
  Type type = decoder.takeType("s32 s64 u32 u64");
  Register result = decoder.output(type);
  Decoder::Inputs inputs{decoder.input(type), decoder.input(type),
                         readsCarry ? Carry : decoder.literal(0)};
  Detail detail{.type = type, .mode = isSum};
  Register value = decoder.emitTemporary(
      lanewise([](Lane x) { return x.mode ? x.a + x.b + x.c % 2 : x.a - x.b - x.c % 2; }), detail,
      inputs);
  if (writesCarry)
    decoder.emit(lanewise([](Lane x) {
                   __uint128_t a = x.a & lowBits(x.type.bits), b = x.b & lowBits(x.type.bits);
                   return (x.mode ? a + b + x.c % 2 : a - b - x.c % 2) >> x.type.bits != 0;
                 }),
                 detail, Carry, inputs);
  decoder.emit(copyLanes(), {}, result, {value});
}

} // namespace

bool decodeInteger(Decoder &decoder) {
  auto uniform = [&](std::string_view types, unsigned count, Compute compute) {
    decoder.emitUniform(compute, {decoder.takeType(types)}, count);
  };
  if (decoder.is("addc") || decoder.is("subc"))
    decodeWithCarry(decoder, decoder.is("addc"), true, decoder.accept("cc"));
  else if ((decoder.is("add") || decoder.is("sub")) && decoder.accept("cc"))
    decodeWithCarry(decoder, decoder.is("add"), false, true);
  else if (decoder.is("add"))
    uniform(integersAndPairs, 2, lanewise([](Lane x) { return x.a + x.b; }));
  else if (decoder.is("sub"))
    uniform(integers, 2, lanewise([](Lane x) { return x.a - x.b; }));
  else if (decoder.is("mul") || decoder.is("mad"))
    decodeProduct(decoder);
  else if (decoder.is("div"))
    uniform(integers, 2, lanewise([](Lane x) { return quotient(x); }));
  else if (decoder.is("rem"))
    uniform(integers, 2, lanewise([](Lane x) {
              return x.type.extend(x.b) ? x.a - quotient(x) * x.b : ~uint64_t{0};
            }));
  else if (decoder.is("neg"))
    uniform("s16 s32 s64", 1, lanewise([](Lane x) { return -x.a; }));
  else if (decoder.is("abs"))
    uniform("s16 s32 s64", 1, lanewise([](Lane x) { return x.a & x.type.topBit() ? -x.a : x.a; }));
  else if (decoder.is("min"))
    uniform(integersAndPairs, 2,
            lanewise([](Lane x) { return x.type.ordered(x.a) < x.type.ordered(x.b) ? x.a : x.b; }));
  else if (decoder.is("max"))
    uniform(integersAndPairs, 2,
            lanewise([](Lane x) { return x.type.ordered(x.a) > x.type.ordered(x.b) ? x.a : x.b; }));
  else
    return false;
  return true;
}

} // namespace oblea::sim
