// mov, cvta, ld, st and cp.async.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

#include <algorithm>

namespace oblea::sim {
namespace {

/// The type of each element of a vector that mov packs or unpacks.
Type partType(Decoder &decoder, const Operand &vector, Type whole) {
  size_t count = vector.parts.size();
  if (whole.kind != Type::Bits || (count != 2 && count != 4) || whole.bits < 8 * count)
    decoder.refuse("the vector does not fit the type");
  return {Type::Bits, static_cast<uint8_t>(whole.bits / count)};
}

void decodeMove(Decoder &decoder) {
  Type type = decoder.takeType("pred b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  const Operand &to = decoder.nextOperand(), &from = decoder.nextOperand();
  if (to.kind == Operand::Vector) {
    Type part = partType(decoder, to, type);
    Register whole = decoder.input(from, type);
    for (unsigned i = 0; i < to.parts.size(); ++i)
      decoder.emit(lanewise([](Lane x) { return x.a >> x.mode; }),
                   {.mode = static_cast<uint8_t>(i * part.bits)}, decoder.output(to.parts[i], part),
                   {whole});
    return;
  }
  Register result = decoder.output(to, type);
  if (from.kind == Operand::Vector) {
    Type part = partType(decoder, from, type);
    for (unsigned i = 1; i < from.parts.size(); ++i)
      decoder.emitJoin(result, i == 1 ? decoder.input(from.parts[0], part) : result,
                       decoder.input(from.parts[i], part), i * part.bits);
  } else if (from.kind == Operand::Variable) {
    bool isShort = from.space == Space::Shared || from.space == Space::Local;
    if (from.space == Space::Parameter || type.isFloat() || type.bits < (isShort ? 32 : 64))
      decoder.refuse("cannot take this address");
    decoder.emit(copyLanes(), {}, result, {decoder.literal(from.value)});
  } else {
    decoder.emit(copyLanes(), {}, result, {decoder.input(from, type)});
  }
}

void decodeAddressConversion(Decoder &decoder) {
  bool isFromGeneric = decoder.accept("to");
  auto space = static_cast<Space>(1 + decoder.expectOneOf({"global", "const", "shared", "local"}));
  Type type = decoder.takeType("u64");
  Register result = decoder.output(type);
  const Operand &from = decoder.nextOperand();
  bool isVariable = from.kind == Operand::Variable && from.space == space && !isFromGeneric;
  uint64_t window = space == Space::Shared ? sharedWindow : space == Space::Local ? localWindow : 0;
  decoder.emit(lanewise([](Lane x) { return x.a + x.b; }), {}, result,
               {isVariable ? decoder.literal(from.value) : decoder.input(from, type),
                decoder.literal(isFromGeneric ? -window : window)});
}

void setParameterAddress(Decoder &decoder, Step &step, const Operand &base) {
  if (base.kind != Operand::Variable)
    decoder.refuse("a parameter must be read by its name");
  Extent parameter = decoder.kernel.parameters.extents[base.value];
  int64_t bytes = step.count * step.detail.type.bits / 8;
  if (step.offset < 0 || step.offset > parameter.size - bytes)
    decoder.refuse("reads outside the parameter");
  step.offset += parameter.offset;
  if (step.offset % bytes)
    decoder.refuse("the parameter is not aligned for this");
}

void decodeAccess(Decoder &decoder, bool isLoad) {
  Type type = decoder.takeType("b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64");
  std::optional<unsigned> named =
      decoder.acceptOneOf({"global", "const", "shared", "local", "param"});
  Space space = named ? static_cast<Space>(1 + *named) : Space::Generic;
  if (!isLoad && (space == Space::Constant || space == Space::Parameter))
    decoder.refuse("this state space is read-only");
  // There are no caches, so these change nothing.
  if (isLoad && space == Space::Global)
    decoder.accept("nc");
  if (isLoad)
    decoder.acceptOneOf({"volatile", "ca", "cg", "cs", "lu", "cv"});
  else
    decoder.acceptOneOf({"volatile", "wb", "cg", "cs", "wt"});

  Step &step = decoder.emit(!isLoad                     ? Step::Store
                            : space == Space::Parameter ? Step::LoadParameter
                                                        : Step::Load);
  step.space = space;
  step.detail.type = type;
  step.count = decoder.accept("v2") ? 2 : decoder.accept("v4") ? 4 : 1;
  uint32_t bytes = step.count * type.bits / 8;
  if (bytes > 16)
    decoder.refuse("an access has at most 16 bytes");
  if (space == Space::Shared || space == Space::Generic)
    decoder.kernel.sharedGranule = std::min(decoder.kernel.sharedGranule, bytes);

  const Operand &first = decoder.nextOperand(), &second = decoder.nextOperand();
  setAddress(decoder, step, isLoad ? second : first);
  const Operand &values = isLoad ? first : second;
  bool isVector = values.kind == Operand::Vector;
  if (step.count != (isVector ? values.parts.size() : 1))
    decoder.refuse("the vector has the wrong length");
  for (unsigned i = 0; i < step.count; ++i) {
    const Operand &value = isVector ? values.parts[i] : values;
    step.outputs[i] = isLoad ? decoder.output(value, type, !type.isFloat())
                             : decoder.input(value, type, !type.isFloat());
  }
}

void decodeAsynchronousCopy(Decoder &decoder) {
  decoder.expectOneOf({"async"});
  if (decoder.accept("commit_group")) {
    decoder.emit(Step::CommitCopies);
    return;
  }
  auto takeNumber = [&] {
    const Operand &number = decoder.nextOperand();
    if (number.kind != Operand::Integer)
      decoder.refuse("needs a number");
    return static_cast<int64_t>(number.value);
  };
  if (decoder.accept("wait_group")) {
    int64_t pending = takeNumber();
    decoder.emit(Step::AwaitCopies).offset = pending;
    return;
  }
  decoder.expectOneOf({"ca", "cg"});
  decoder.expectOneOf({"shared"});
  decoder.expectOneOf({"global"});
  Step to{.space = Space::Shared}, from{.space = Space::Global};
  setAddress(decoder, to, decoder.nextOperand());
  setAddress(decoder, from, decoder.nextOperand());
  if (takeNumber() != 16)
    decoder.refuse("only copies of 16 bytes are simulated");
  Register source = decoder.emitTemporary(lanewise([](Lane x) { return x.a + x.b; }), {},
                                          {from.inputs[0], decoder.literal(from.offset)});
  Register bytes = decoder.input(u32);
  Step &step = decoder.emit(Step::StartCopy);
  step.detail = to.detail;
  step.offset = to.offset;
  step.inputs = {to.inputs[0], source, bytes};
}

} // namespace

/// Sets `detail.source` to the type of the address.
void setAddress(Decoder &decoder, Step &step, const Operand &address) {
  if (address.kind != Operand::Address)
    decoder.refuse("needs an address in brackets");
  const Operand &base = address.parts[0];
  step.offset = static_cast<int64_t>(address.value);
  if (base.kind == Operand::Variable && base.space != step.space)
    decoder.refuse("the variable is in another state space");
  if (step.space == Space::Parameter) {
    setParameterAddress(decoder, step, base);
    return;
  }
  bool mayBeShort = step.space == Space::Shared || step.space == Space::Local;
  step.detail.source = mayBeShort && base.width == 32 ? u32 : u64;
  step.inputs[0] = base.kind == Operand::Variable ? decoder.literal(base.value)
                                                  : decoder.input(base, step.detail.source);
}

bool decodeMovement(Decoder &decoder) {
  if (decoder.is("mov"))
    decodeMove(decoder);
  else if (decoder.is("cvta"))
    decodeAddressConversion(decoder);
  else if (decoder.is("ld") || decoder.is("st"))
    decodeAccess(decoder, decoder.is("ld"));
  else if (decoder.is("cp"))
    decodeAsynchronousCopy(decoder);
  else
    return false;
  return true;
}

} // namespace oblea::sim
