#include "passes/gpu/Formulas.h"

#include "passes/dag/Simplify.h"

namespace oblea::gpu {
namespace {

using namespace ir;
using rt::Opcode;

std::optional<Opcode> opcodeOf(MapOp map) {
  bool isInteger = map.getInputs().back().getType().isInteger() && map.getType().isInteger();
  return isInteger || map.getKind() == MapKind::Select ? integerOpcode(map.getKind())
                                                       : std::nullopt;
}

/// As a loop that goes backwards asks whether its tape has more.
bool asksForZero(MapOp map) {
  auto other = map.getInputs().back().getDefiningOp<ConstantOp>();
  return map.getKind() == MapKind::Ne && other && other.getType().isF64() &&
         toSlot(other.getValueAttr()) == 0;
}

} // namespace

rt::cuda::Formulas formulasOf(KernelOp kernel) {
  rt::cuda::Formulas formulas;
  DenseMap<Value, int32_t> slots;
  auto add = [&](Value value, rt::Instruction instruction) {
    instruction.type = value.getType().isInteger() ? toDType(value.getType()) : rt::DType::Int64;
    slots[value] = static_cast<int32_t>(formulas.code.size());
    formulas.code.push_back(instruction);
  };
  auto fits = [](Value value) { return value.getType().isInteger() || value.getType().isF64(); };
  for (Operation &op : *kernel.getBody()) {
    if (!llvm::all_of(op.getOperands(), [&](Value operand) { return slots.contains(operand); }) ||
        !llvm::all_of(op.getResults(), fits))
      continue;
    auto slot = [&](unsigned number) {
      return slots[op.getOperand(std::min(number, op.getNumOperands() - 1))];
    };
    if (auto constant = dyn_cast<ConstantOp>(op)) {
      add(constant, {.immediate = toSlot(constant.getValueAttr())});
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      if (op.getNumOperands() == 0 && sizeOf(kernel.getOperand(load.getInput())) == 1)
        add(load, {.opcode = Opcode::Argument, .immediate = static_cast<int64_t>(load.getInput())});
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      if (sizeOf(kernel.getResult(store.getOutput())) == 1)
        formulas.results.emplace_back(kernel.getNumOperands() + store.getOutput(), slot(0));
    } else if (auto map = dyn_cast<MapOp>(op)) {
      if (asksForZero(map)) {
        // Of a float64, all bits but the sign tell.
        auto last = [&] { return static_cast<int32_t>(formulas.code.size() - 1); };
        formulas.code.push_back({.immediate = INT64_MAX});
        formulas.code.push_back({.opcode = Opcode::And, .a = slot(0), .b = last(), .c = last()});
        add(map, {.opcode = Opcode::Convert, .a = last(), .b = last(), .c = last()});
      } else if (std::optional<Opcode> opcode = opcodeOf(map))
        add(map, {.opcode = *opcode, .a = slot(0), .b = slot(1), .c = slot(2)});
    }
  }
  return formulas.results.empty() ? rt::cuda::Formulas() : formulas;
}

} // namespace oblea::gpu
