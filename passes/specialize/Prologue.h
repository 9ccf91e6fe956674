// The scalar instructions that run before a plan's steps.
#pragma once

#include "passes/program/Imports.h"
#include "passes/specialize/Budget.h"

namespace oblea::specializer {

class Prologue {
public:
  explicit Prologue(Budget &budget) : budget(budget) {}

  /// Gives the slot of the instruction, or of an equal one.
  int32_t append(rt::Instruction instruction);
  bool has(const rt::Instruction &step) const { return llvm::is_contained(instructions, step); }
  const rt::Instruction &operator[](int32_t slot) const { return instructions[slot]; }
  /// Makes it the prologue of the DAG.
  void describe(ir::DagOp dagOp, Imports &imports) const;

private:
  Budget &budget;
  std::vector<rt::Instruction> instructions;
  std::map<std::array<int64_t, 4>, int32_t> slots;
};

} // namespace oblea::specializer
