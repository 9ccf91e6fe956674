#include "passes/specialize/Prologue.h"

#include "runtime/plan/Names.h"

namespace oblea::specializer {

int32_t Prologue::append(rt::Instruction step) {
  std::array<int64_t, 4> key = {static_cast<int64_t>(step.opcode) << 8 |
                                    static_cast<int64_t>(step.type),
                                int64_t{step.a} << 32 | step.b, step.c, step.immediate};
  auto [entry, fresh] = slots.try_emplace(key, instructions.size());
  if (fresh) {
    instructions.push_back(step);
    ++budget.instructions;
    budget.bytes += 2 * sizeof(step) + sizeof(key) + entryOverhead;
  }
  return entry->second;
}

void Prologue::describe(ir::DagOp dagOp, Imports &imports) const {
  mlir::MLIRContext *context = dagOp.getContext();
  auto list =
      llvm::map_to_vector(instructions, [&](const rt::Instruction &step) -> mlir::Attribute {
        mlir::StringAttr fields;
        if (step.opcode == rt::Opcode::Initialized)
          fields = imports.nameOf(context, *std::bit_cast<rt::Statics *>(step.immediate));
        return ir::InstructionAttr::get(context, rt::wordFor(step.opcode),
                                        ir::fromDType(context, step.type), step.a, step.b, step.c,
                                        fields ? 0 : step.immediate, fields);
      });
  if (!list.empty())
    dagOp.setPrologueAttr(mlir::ArrayAttr::get(context, list));
}

} // namespace oblea::specializer
