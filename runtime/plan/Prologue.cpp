#include "runtime/plan/Prologue.h"

#include "runtime/plan/TextWords.h"
#include "runtime/tensor/Tensor.h"

#include <algorithm>

namespace oblea::rt {
namespace {

uint64_t computeUnwrapped(Opcode opcode, DType type, Slot a, Slot b, Slot c) {
  auto left = static_cast<uint64_t>(a);
  auto right = static_cast<uint64_t>(b);
  int64_t shift = b & (byteSize(type) * 8 - 1);
  switch (opcode) {
  case Opcode::Add:
    return left + right;
  case Opcode::Sub:
    return left - right;
  case Opcode::Mul:
    return left * right;
  case Opcode::Div:
    return b == 0 ? 0 : b == -1 ? -left : a / b;
  case Opcode::Rem:
    return b == 0 || b == -1 ? 0 : a % b;
  case Opcode::And:
    return left & right;
  case Opcode::Or:
    return left | right;
  case Opcode::Xor:
    return left ^ right;
  case Opcode::ShiftLeft:
    return left << shift;
  case Opcode::ShiftRight:
    return a >> shift;
  case Opcode::Less:
    return a < b;
  case Opcode::LessEqual:
    return a <= b;
  case Opcode::Equal:
    return a == b;
  case Opcode::NotEqual:
    return a != b;
  case Opcode::Min:
    return std::min(a, b);
  case Opcode::Max:
    return std::max(a, b);
  case Opcode::Select:
    return a ? b : c;
  default:
    return type == DType::Bool ? a != 0 : a;
  }
}

} // namespace

Slot computeInteger(Opcode opcode, DType type, Slot a, Slot b, Slot c) {
  return wrapInteger(type, static_cast<int64_t>(computeUnwrapped(opcode, type, a, b, c)));
}

size_t runPrologue(std::span<const Instruction> program, const Slot *arguments,
                   Object *const *objects, Slot *slots) {
  for (size_t i = 0; i < program.size(); ++i) {
    const Instruction &step = program[i];
    switch (step.opcode) {
    case Opcode::Constant:
      slots[i] = step.immediate;
      break;
    case Opcode::Argument:
      slots[i] = arguments[step.immediate];
      break;
    case Opcode::Field:
      slots[i] = static_cast<Instance *>(objects[step.a])->fields()[step.immediate];
      break;
    case Opcode::Item: {
      auto *array = static_cast<Array *>(objects[step.a]);
      slots[i] = array->type->kind == TypeInfo::String ? wordOfText(array->text(), slots[step.b])
                                                       : array->at(slots[step.b]);
      break;
    }
    case Opcode::Position: {
      auto *tensor = static_cast<Tensor *>(objects[step.a]);
      slots[i] = std::bit_cast<int64_t>(tensor->data) / byteSize(tensor->dtype());
      break;
    }
    case Opcode::Pick:
      slots[i] = step.immediate + slots[step.b];
      break;
    case Opcode::Initialized:
      slots[i] = std::bit_cast<Statics *>(step.immediate)->ready != nullptr;
      break;
    case Opcode::Guard:
      slots[i] = slots[step.a];
      if (slots[i] != step.immediate)
        return i;
      break;
    default:
      slots[i] =
          computeInteger(step.opcode, step.type, slots[step.a], slots[step.b], slots[step.c]);
    }
  }
  return program.size();
}

} // namespace oblea::rt
