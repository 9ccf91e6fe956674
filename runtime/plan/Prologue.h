// The scalar work that precedes a plan: it fetches operands from the arguments, does the body's
// integer arithmetic, and checks that each branch goes the way it went when the plan was built.
#pragma once

#include "runtime/object/Object.h"

namespace oblea::rt {

enum class Opcode : uint8_t {
  /// The immediate.
  Constant,
  /// Scalar argument number `immediate`.
  Argument,
  /// Field number `immediate` of object `a`.
  Field,
  /// The item of array `a` at the index in slot `b`.
  Item,
  /// The position of tensor `a`'s first element in the address space, counted in elements.
  Position,
  /// The immediate plus slot `b`: the number of the object that takes the place of object `a` when
  /// the plan runs.
  Pick,
  /// Whether the `Statics` that the immediate points to have been initialized.
  Initialized,
  /// The plan applies only if slot `a` equals the immediate. `b` is 1 if that is the length of an
  /// axis, which a plan could also leave open.
  Guard,
  // The rest compute on slots `a`, `b` and `c`.
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  Min,
  Max,
  Select,
  Convert,
};

/// Instruction i writes slot i. Objects are numbered by `Signature`.
struct Instruction {
  Opcode opcode = Opcode::Constant;
  DType type = DType::Int64;
  int32_t a = 0;
  int32_t b = 0;
  int32_t c = 0;
  int64_t immediate = 0;

  bool operator==(const Instruction &) const = default;
};

/// Integer arithmetic as the language defines it. Division by zero gives 0; callers rule it out.
Slot computeInteger(Opcode opcode, DType type, Slot a, Slot b, Slot c);

/// Fills `slots`. Returns the index of the first guard that fails, or the size of `program`.
size_t runPrologue(std::span<const Instruction> program, const Slot *arguments,
                   Object *const *objects, Slot *slots);

} // namespace oblea::rt
