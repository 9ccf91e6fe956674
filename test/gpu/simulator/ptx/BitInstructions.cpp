// Logic, shifts, bit fields and byte permutations.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

#include <algorithm>
#include <bit>

namespace oblea::sim {
namespace {

uint64_t shiftLeft(uint64_t value, uint64_t amount) { return amount < 64 ? value << amount : 0; }

uint64_t shiftRight(uint64_t value, uint64_t amount, Type type) {
  uint64_t fill = value & type.signBit() ? ~uint64_t{0} : 0;
  return (amount < 64 ? (type.extend(value) ^ fill) >> amount : 0) ^ fill;
}

uint64_t extractField(Lane x) {
  uint64_t length = std::min<uint64_t>(x.c & 0xff, 64);
  if (length == 0)
    return 0;
  return Type{x.type.kind, static_cast<uint8_t>(length)}.extend(
      shiftRight(x.a, x.b & 0xff, x.type));
}

/// Each nibble of the selector picks one of the 8 bytes of b:a, or with its top bit that byte's
/// sign.
uint64_t permute(Lane x) {
  uint64_t bytes = (x.a & lowBits(32)) | x.b << 32, result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    uint64_t nibble = x.c >> 4 * i;
    uint64_t byte = bytes >> 8 * (nibble & 7) & 0xff;
    result |= (nibble & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

void decodePermutation(Decoder &decoder) {
  // A mode is four selectors, of which the two low bits of the operand pick one.
  static constexpr uint64_t selectors[] = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                           0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                           0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  Type type = decoder.takeType("b32");
  Register result = decoder.output(type);
  Decoder::Inputs inputs{decoder.input(type), decoder.input(type), decoder.input(type)};
  if (auto mode = decoder.acceptOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}))
    inputs[2] = decoder.emitTemporary(lanewise([](Lane x) { return x.a >> 16 * (x.b & 3); }), {},
                                      {decoder.literal(selectors[*mode]), inputs[2]});
  decoder.emit(lanewise([](Lane x) { return permute(x); }), {}, result, inputs);
}

void decodeFunnelShift(Decoder &decoder) {
  enum { Left = 1, Clamps = 2 };
  Detail detail{decoder.takeType("b32")};
  detail.mode = decoder.expectOneOf({"r", "l"}) * Left;
  detail.mode |= decoder.expectOneOf({"wrap", "clamp"}) * Clamps;
  decoder.emitUniform(lanewise([](Lane x) {
                        uint64_t both = (x.a & lowBits(32)) | x.b << 32;
                        uint64_t amount =
                            x.mode & Clamps ? std::min<uint64_t>(u32.extend(x.c), 32) : x.c & 31;
                        return both >> (x.mode & Left ? 32 - amount : amount);
                      }),
                      detail, 3);
}

void decodeInsertion(Decoder &decoder) {
  Type type = decoder.takeType("b32 b64");
  Register result = decoder.output(type);
  Register field = decoder.input(type), base = decoder.input(type);
  Register position = decoder.input(u32), length = decoder.input(u32);
  Compute place = lanewise([](Lane x) { return shiftLeft(x.a & lowBits(x.c & 0xff), x.b & 0xff); });
  decoder.emit(
      lanewise([](Lane x) { return x.a | (x.b & ~x.c); }), {}, result,
      {decoder.emitTemporary(place, {}, {field, position, length}), base,
       decoder.emitTemporary(place, {}, {decoder.literal(lowBits(64)), position, length})});
}

/// The position of the highest bit that differs from the sign, or with `mode` its distance from the
/// top.
uint64_t findHighestBit(Lane x) {
  uint64_t bits = (x.a & x.type.signBit() ? ~x.a : x.a) & lowBits(x.type.bits);
  if (!bits)
    return lowBits(32);
  uint64_t position = 63 - std::countl_zero(bits);
  return x.mode ? x.type.bits - 1 - position : position;
}

} // namespace

bool decodeBits(Decoder &decoder) {
  auto logic = [&](unsigned count, Compute compute) {
    decoder.emitUniform(compute, {decoder.takeType("pred b16 b32 b64")}, count);
  };
  // A value of the type, and then `count` amounts of 32 bits.
  auto withAmounts = [&](std::string_view types, unsigned count, Compute compute) {
    Type type = decoder.takeType(types);
    Register result = decoder.output(type);
    decoder.emit(compute, {type}, result,
                 {decoder.input(type), decoder.input(u32), count == 2 ? decoder.input(u32) : Sink});
  };
  auto counting = [&](std::string_view types, bool mode, Compute compute) {
    Type type = decoder.takeType(types);
    Register result = decoder.output(u32);
    decoder.emit(compute, {.type = type, .mode = mode}, result, {decoder.input(type)});
  };

  if (decoder.is("and"))
    logic(2, lanewise([](Lane x) { return x.a & x.b; }));
  else if (decoder.is("or"))
    logic(2, lanewise([](Lane x) { return x.a | x.b; }));
  else if (decoder.is("xor"))
    logic(2, lanewise([](Lane x) { return x.a ^ x.b; }));
  else if (decoder.is("not"))
    logic(1, invertLanes());
  else if (decoder.is("shl"))
    withAmounts("b16 b32 b64", 1, lanewise([](Lane x) { return shiftLeft(x.a, u32.extend(x.b)); }));
  else if (decoder.is("shr"))
    withAmounts("b16 b32 b64 u16 u32 u64 s16 s32 s64", 1,
                lanewise([](Lane x) { return shiftRight(x.a, u32.extend(x.b), x.type); }));
  else if (decoder.is("shf"))
    decodeFunnelShift(decoder);
  else if (decoder.is("bfe"))
    withAmounts("u32 u64 s32 s64", 2, lanewise([](Lane x) { return extractField(x); }));
  else if (decoder.is("bfi"))
    decodeInsertion(decoder);
  else if (decoder.is("prmt"))
    decodePermutation(decoder);
  else if (decoder.is("popc"))
    counting("b32 b64", false, lanewise([](Lane x) { return std::popcount(x.type.extend(x.a)); }));
  else if (decoder.is("clz"))
    counting("b32 b64", false,
             lanewise([](Lane x) { return x.type.bits - std::bit_width(x.type.extend(x.a)); }));
  else if (decoder.is("bfind"))
    counting("u32 u64 s32 s64", decoder.accept("shiftamt"),
             lanewise([](Lane x) { return findHighestBit(x); }));
  else if (decoder.is("brev"))
    decoder.emitUniform(
        lanewise([](Lane x) { return __builtin_bitreverse64(x.a) >> (64 - x.type.bits); }),
        {decoder.takeType("b32 b64")}, 1);
  else
    return false;
  return true;
}

} // namespace oblea::sim
