// Turns one parsed instruction into steps. A family of instructions takes the modifiers and the
// operands that it knows. Whatever is left over refuses the module.
#pragma once

#include "test/gpu/simulator/ptx/Kernel.h"

#include <initializer_list>
#include <string_view>
#include <unordered_map>

namespace oblea::sim {

std::optional<Type> typeNamed(std::string_view name);

struct Operand {
  enum Kind : uint8_t {
    InRegister,
    Integer,
    FloatBits,
    /// The address `value` in `space`.
    Variable,
    Label,
    /// `_`
    Ignored,
    /// `{a, b}`
    Vector,
    /// `a|b`
    Pair,
    /// `[a+value]`
    Address,
  };
  Kind kind = Ignored;
  uint64_t value = 0;
  /// Of a register or a float.
  unsigned width = 0;
  Space space = Space::Generic;
  bool isNegated = false;
  std::string_view label;
  std::vector<Operand> parts;
};

struct Instruction {
  /// With its modifiers, as in `add.rn.f32`.
  std::string_view name;
  std::vector<Operand> operands;
  std::optional<Operand> guard;
  uint32_t line = 0;
};

class Decoder {
public:
  using Names = std::initializer_list<std::string_view>;
  using Inputs = std::array<Register, 3>;

  Decoder(Kernel &kernel, bool isStrict) : kernel(kernel), isStrict(isStrict) {}

  void decode(const Instruction &parsed);
  void defineLabel(std::string_view label, uint32_t line);
  void defineBranchTargets(std::string_view label, std::vector<std::string_view> targets);
  void finish(uint32_t line);

  // The rest is for the families.

  [[noreturn]] void refuse(const std::string &reason) const;
  bool is(std::string_view name) const { return opcode == name; }
  bool accept(std::string_view modifier);
  /// The position in `names` of the modifier that it took.
  std::optional<unsigned> acceptOneOf(Names names);
  unsigned expectOneOf(Names names);
  /// The same, for the first of the modifiers that are left.
  unsigned expectFirstOf(Names names);
  std::optional<Rounding> acceptRounding();
  /// Whether the last modifier is a float type.
  bool isOnFloats() const;
  /// Takes the last modifier, which must be among the space-separated `allowed`.
  Type takeType(std::string_view allowed);

  const Operand &nextOperand();
  /// Only loads, stores and conversions may use a register that is wider than their type.
  Register input(const Operand &operand, Type type, bool mayBeWider = false);
  Register output(const Operand &operand, Type type, bool mayBeWider = false);
  Register input(Type type) { return input(nextOperand(), type); }
  Register output(Type type) { return output(nextOperand(), type); }
  Register literal(uint64_t value);
  /// Lasts until the end of the instruction.
  Register temporary();

  /// The step gets the instruction's guard and line.
  Step &emit(Step::Kind kind);
  void emit(Compute compute, Detail detail, Register result, Inputs inputs);
  Register emitTemporary(Compute compute, Detail detail, Inputs inputs);
  /// The whole of an instruction whose result and `count` inputs all have `detail.type`.
  void emitUniform(Compute compute, Detail detail, unsigned count,
                   Step::Kind kind = Step::Computation);
  Step &emitBranch(std::string_view label);
  Register shiftedDown(Register value, unsigned bits);
  void emitJoin(Register result, Register low, Register high, unsigned lowWidth);
  const std::vector<std::string_view> &branchTargets(std::string_view label) const;

  Kernel &kernel;
  const bool isStrict;

private:
  const Instruction *instruction = nullptr;
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  size_t operandsTaken = 0;
  std::vector<Register> temporaries;
  size_t temporariesTaken = 0;
  std::unordered_map<uint64_t, Register> literals;
  std::unordered_map<std::string_view, uint32_t> labels;
  std::unordered_map<std::string_view, std::vector<std::string_view>> targetLists;
  std::vector<std::pair<uint32_t, std::string_view>> branches;
};

// Each returns whether the opcode is one of its family.
bool decodeInteger(Decoder &decoder);
bool decodeBits(Decoder &decoder);
bool decodeFloat(Decoder &decoder);
bool decodeComparison(Decoder &decoder);
bool decodeConversion(Decoder &decoder);
bool decodeMovement(Decoder &decoder);
bool decodeControl(Decoder &decoder);
bool decodeFragments(Decoder &decoder);

/// Reads an operand in brackets into a load or a store, whose space is set.
void setAddress(Decoder &decoder, Step &step, const Operand &address);

} // namespace oblea::sim
