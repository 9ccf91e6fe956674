// Arithmetic: folded if it is constant, in the prologue if it is on integer operands, else in the
// DAG.
#pragma once

#include "passes/specialize/Prologue.h"

namespace oblea::specializer {

class Scalars {
public:
  Scalars(DagBuilder &dag, Prologue &prologue) : dag(dag), prologue(prologue) {}

  Abstract fetch(rt::Instruction instruction, rt::Slot bits);
  int32_t slotOf(const Abstract &known);
  Value nodeOf(const Abstract &scalar);
  Abstract scalarOf(Value node);
  Abstract scalarOf(rt::Slot bits, DType type);
  Abstract zeroOf(const TypeInfo &type);
  Type typeOf(DType type) const { return ir::fromDType(dag.context(), type); }
  /// The value in this call, which the plan then requires of every call. If it is a length that
  /// could have stayed open, a run of other values leads to a plan in which it does.
  std::optional<int64_t> pin(const Abstract &scalar, StringRef use, bool isLength = false);
  Abstract compute(ir::MapKind kind, Arguments inputs, DType type = DType::Int64);
  /// `then` if the two indices are equal, and else `otherwise`.
  Abstract ifSame(const Abstract &left, const Abstract &right, const Abstract &then,
                  const Abstract &otherwise);

  /// The last node that could not be pinned, and what it was needed as.
  Value unpinned;
  std::string unpinnedUse;

private:
  /// Sums of one operand and constants are equal however they were added up.
  Abstract addConstant(const Abstract &operand, rt::Slot amount);

  DagBuilder &dag;
  Prologue &prologue;
  DenseMap<int32_t, Value> operandNodes;
};

} // namespace oblea::specializer
