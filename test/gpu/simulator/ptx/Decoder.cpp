#include "test/gpu/simulator/ptx/Decoder.h"

#include "test/gpu/simulator/ptx/Floats.h"
#include "test/gpu/simulator/ptx/Lanewise.h"
#include "test/gpu/simulator/ptx/Tokens.h"

#include <algorithm>

namespace oblea::sim {
namespace {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

} // namespace

std::optional<Type> typeNamed(std::string_view name) {
  if (name == "pred")
    return pred;
  bool isPair = name.ends_with("16x2");
  if (isPair)
    name.remove_suffix(2);
  if (name == "bf16")
    return Type{Type::BFloat, 16, isPair};
  size_t kind = name.empty() ? std::string_view::npos : std::string_view("busf").find(name[0]);
  if (kind == std::string_view::npos || name == "f8")
    return std::nullopt;
  for (uint8_t bits : {8, 16, 32, 64})
    if (name.substr(1) == std::to_string(bits))
      return Type{static_cast<Type::Kind>(Type::Bits + kind), bits, isPair};
  return std::nullopt;
}

void Decoder::decode(const Instruction &parsed) {
  instruction = &parsed;
  modifiers = split(parsed.name, '.');
  opcode = modifiers.front();
  modifiers.erase(modifiers.begin());
  operandsTaken = temporariesTaken = 0;
  if (parsed.guard && (parsed.guard->kind != Operand::InRegister || parsed.guard->width != 1))
    refuse("the guard is not a predicate");

  if (!decodeMovement(*this) && !decodeControl(*this) && !decodeComparison(*this) &&
      !decodeConversion(*this) && !decodeFragments(*this) &&
      !(isOnFloats() ? decodeFloat(*this) : decodeInteger(*this) || decodeBits(*this)))
    refuse("unknown instruction");
  if (!modifiers.empty())
    refuse("unknown modifier ." + std::string(modifiers.front()));
  if (operandsTaken != parsed.operands.size())
    refuse("too many operands");
}

void Decoder::defineLabel(std::string_view label, uint32_t line) {
  std::vector<Step> &steps = kernel.steps;
  if (steps.empty() || steps.back().kind != Step::Branch || steps.back().guard != Sink)
    steps.push_back(
        {.kind = Step::Branch, .target = static_cast<uint32_t>(steps.size() + 1), .line = line});
  if (!labels.emplace(label, steps.size()).second)
    refuseLine(line, quote(label) + " is defined twice");
}

void Decoder::defineBranchTargets(std::string_view label, std::vector<std::string_view> targets) {
  targetLists[label] = std::move(targets);
}

const std::vector<std::string_view> &Decoder::branchTargets(std::string_view label) const {
  auto found = targetLists.find(label);
  if (found == targetLists.end())
    refuse("unknown list of targets " + quote(label));
  return found->second;
}

void Decoder::finish(uint32_t line) {
  kernel.steps.push_back({.kind = Step::Exit, .line = line});
  for (auto [step, label] : branches) {
    auto found = labels.find(label);
    if (found == labels.end())
      refuseLine(kernel.steps[step].line, "unknown label " + quote(label));
    kernel.steps[step].target = found->second;
  }
  rankSteps(kernel.steps);
}

void Decoder::refuse(const std::string &reason) const {
  refuseLine(instruction->line, std::string(instruction->name) + ": " + reason);
}

bool Decoder::accept(std::string_view modifier) {
  auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

std::optional<unsigned> Decoder::acceptOneOf(Names names) {
  for (const std::string_view &name : names)
    if (accept(name))
      return &name - names.begin();
  return std::nullopt;
}

unsigned Decoder::expectOneOf(Names names) {
  if (std::optional<unsigned> position = acceptOneOf(names))
    return *position;
  std::string wanted;
  for (std::string_view name : names)
    wanted += " ." + std::string(name);
  refuse((names.size() == 1 ? "needs" : "needs one of") + wanted);
}

unsigned Decoder::expectFirstOf(Names names) {
  const auto *found = modifiers.empty() ? names.end() : std::ranges::find(names, modifiers.front());
  if (found == names.end())
    refuse("a modifier is missing");
  modifiers.erase(modifiers.begin());
  return found - names.begin();
}

std::optional<Rounding> Decoder::acceptRounding() {
  if (std::optional<unsigned> position = acceptOneOf({"rn", "rz", "rm", "rp"}))
    return static_cast<Rounding>(*position);
  return std::nullopt;
}

bool Decoder::isOnFloats() const {
  return !modifiers.empty() && typeNamed(modifiers.back()).value_or(pred).isFloat();
}

Type Decoder::takeType(std::string_view allowed) {
  std::vector<std::string_view> names = split(allowed, ' ');
  // Only prmt has a modifier after its type.
  auto found = std::find_first_of(modifiers.rbegin(), modifiers.rend(), names.begin(), names.end());
  if (found == modifiers.rend() || (found != modifiers.rbegin() && !is("prmt")))
    refuse("the type must be one of " + std::string(allowed));
  Type type = *typeNamed(*found);
  modifiers.erase(std::next(found).base());
  return type;
}

const Operand &Decoder::nextOperand() {
  if (operandsTaken == instruction->operands.size())
    refuse("too few operands");
  return instruction->operands[operandsTaken++];
}

Register Decoder::input(const Operand &operand, Type type, bool mayBeWider) {
  switch (operand.kind) {
  case Operand::InRegister: {
    if (operand.width != type.width() && !(mayBeWider && operand.width > type.width()))
      refuse("a register has " + std::to_string(operand.width) + " bits instead of " +
             std::to_string(type.width()));
    auto value = static_cast<Register>(operand.value);
    return operand.isNegated ? emitTemporary(invertLanes(), {}, {value}) : value;
  }
  case Operand::Integer:
    if (type.isFloat())
      refuse("an integer stands where a float belongs");
    return literal(type == pred ? operand.value != 0 : operand.value);
  case Operand::FloatBits:
    if (type == f32 && operand.width == 64)
      return literal(narrow(widen(operand.value, f64), f32));
    if (type.bits != operand.width || type.isInteger())
      refuse("a float literal does not fit the type");
    return literal(operand.value);
  case Operand::Label:
    refuse("unknown name " + quote(operand.label));
  default:
    refuse("an operand must be a register or a literal");
  }
}

Register Decoder::output(const Operand &operand, Type type, bool mayBeWider) {
  if (operand.kind == Operand::Ignored)
    return Sink;
  if (operand.kind != Operand::Label && (operand.kind != Operand::InRegister || operand.isNegated ||
                                         operand.value < FirstFreeRegister))
    refuse("a result must go to a register");
  return input(operand, type, mayBeWider);
}

Register Decoder::literal(uint64_t value) {
  auto [found, isNew] = literals.emplace(value, kernel.registers);
  if (isNew)
    kernel.literals.emplace_back(kernel.registers++, value);
  return found->second;
}

Register Decoder::temporary() {
  if (temporariesTaken == temporaries.size())
    temporaries.push_back(kernel.registers++);
  return temporaries[temporariesTaken++];
}

Step &Decoder::emit(Step::Kind kind) {
  Step &step = kernel.steps.emplace_back(Step{.kind = kind, .line = instruction->line});
  if (instruction->guard) {
    step.guard = instruction->guard->value;
    step.isGuardNegated = instruction->guard->isNegated;
  }
  return step;
}

void Decoder::emit(Compute compute, Detail detail, Register result, Inputs inputs) {
  Step &step = emit(Step::Computation);
  step.compute = compute;
  step.detail = detail;
  step.outputs = {result};
  step.inputs = {inputs[0], inputs[1], inputs[2]};
}

Register Decoder::emitTemporary(Compute compute, Detail detail, Inputs inputs) {
  Register result = temporary();
  emit(compute, detail, result, inputs);
  return result;
}

void Decoder::emitUniform(Compute compute, Detail detail, unsigned count, Step::Kind kind) {
  Register result = output(detail.type);
  Inputs inputs{};
  for (unsigned i = 0; i < count; ++i)
    inputs[i] = input(detail.type);
  if (!detail.type.isPair) {
    emit(compute, detail, result, inputs);
    kernel.steps.back().kind = kind;
    return;
  }
  Register low = emitTemporary(compute, detail, inputs);
  for (unsigned i = 0; i < count; ++i)
    inputs[i] = shiftedDown(inputs[i], 16);
  emitJoin(result, low, emitTemporary(compute, detail, inputs), 16);
}

Step &Decoder::emitBranch(std::string_view label) {
  branches.emplace_back(kernel.steps.size(), label);
  return emit(Step::Branch);
}

Register Decoder::shiftedDown(Register value, unsigned bits) {
  return emitTemporary(lanewise([](Lane x) { return x.a >> x.mode; }),
                       {.mode = static_cast<uint8_t>(bits)}, {value});
}

void Decoder::emitJoin(Register result, Register low, Register high, unsigned lowWidth) {
  emit(lanewise([](Lane x) { return (x.a & lowBits(x.mode)) | x.b << x.mode; }),
       {.mode = static_cast<uint8_t>(lowWidth)}, result, {low, high});
}

} // namespace oblea::sim
