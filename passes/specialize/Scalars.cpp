#include "passes/specialize/Scalars.h"

#include "passes/dag/Simplify.h"

namespace oblea::specializer {

using ir::MapKind;
using rt::Opcode;

Abstract Scalars::fetch(rt::Instruction step, rt::Slot bits) {
  Abstract value{Abstract::Operand, step.type, prologue.append(step), bits};
  return rt::isFloat(step.type) ? Abstract::data(nodeOf(value)) : value;
}

int32_t Scalars::slotOf(const Abstract &known) {
  return known.kind == Abstract::Operand
             ? known.slot
             : prologue.append({.opcode = Opcode::Constant, .immediate = known.bits});
}

Value Scalars::nodeOf(const Abstract &scalar) {
  if (scalar.kind == Abstract::Constant)
    return dag.constant(ir::fromSlot(typeOf(scalar.type), scalar.bits));
  if (scalar.kind != Abstract::Operand)
    return scalar.node;
  Value &node = operandNodes[scalar.slot];
  return node ? node : node = dag.operand(scalar.slot, typeOf(scalar.type));
}

Abstract Scalars::scalarOf(Value node) {
  auto fixed = ir::rankOf(node) == 0 ? dyn_cast_or_null<mlir::IntegerAttr>(splatOf(node)) : nullptr;
  return fixed ? Abstract::constant(ir::toSlot(fixed), ir::toDType(fixed.getType()))
               : Abstract::data(node);
}

Abstract Scalars::scalarOf(rt::Slot bits, DType type) {
  return rt::isFloat(type) ? Abstract::data(dag.constant(ir::fromSlot(typeOf(type), bits)))
                           : Abstract::constant(bits, type);
}

Abstract Scalars::zeroOf(const TypeInfo &type) {
  return type.isReference() ? Abstract::reference(nullptr) : scalarOf(0, type.dtype);
}

std::optional<int64_t> Scalars::pin(const Abstract &scalar, StringRef use, bool isLength) {
  if (!scalar.isKnown()) {
    unpinned = scalar.node;
    unpinnedUse = use.str();
    return fault(ErrorCode::UnsupportedBody, use + " cannot depend on data (a float, or anything "
                                                   "read from a tensor) in a transformed function");
  }
  if (scalar.kind == Abstract::Operand)
    prologue.append(
        {.opcode = Opcode::Guard, .a = scalar.slot, .b = isLength, .immediate = scalar.bits});
  return scalar.bits;
}

Abstract Scalars::compute(MapKind kind, Arguments inputs, DType type) {
  if (ir::isComparison(kind))
    type = DType::Bool;
  if (rt::isFloat(type) || !llvm::all_of(inputs, std::mem_fn(&Abstract::isKnown)))
    return scalarOf(dag.map(
        kind, llvm::map_to_vector(inputs, [&](const Abstract &input) { return nodeOf(input); }),
        typeOf(type)));
  if (kind == MapKind::Neg || kind == MapKind::Abs) {
    Abstract negated = compute(MapKind::Sub, {Abstract::constant(0, type), inputs[0]}, type);
    return kind == MapKind::Neg ? negated
           : rt::classOf(type) == rt::NumberClass::Unsigned
               ? inputs[0]
               : compute(MapKind::Max, {negated, inputs[0]}, type);
  }
  if ((kind == MapKind::Add || kind == MapKind::Sub) && inputs[0].kind == Abstract::Operand &&
      inputs[0].type == type && inputs[1].kind == Abstract::Constant)
    return addConstant(inputs[0],
                       compute(kind, {Abstract::constant(0, type), inputs[1]}, type).bits);
  for (size_t side = 0; side < 2 && kind == MapKind::Mul; ++side)
    if (inputs[side] == Abstract::constant(1, type) && inputs[1 - side].type == type)
      return inputs[1 - side];
  rt::Instruction step{integerOpcode(kind).value(), type};
  const Abstract &second = inputs[inputs.size() > 1];
  rt::Slot bits =
      rt::computeInteger(step.opcode, type, inputs.front().bits, second.bits, inputs.back().bits);
  if (llvm::all_of(inputs, [](const Abstract &input) { return input.kind == Abstract::Constant; }))
    return Abstract::constant(bits, type);
  step.a = slotOf(inputs.front());
  step.b = slotOf(second);
  step.c = slotOf(inputs.back());
  return fetch(step, bits);
}

Abstract Scalars::ifSame(const Abstract &left, const Abstract &right, const Abstract &then,
                         const Abstract &otherwise) {
  if (left == right)
    return then;
  return compute(MapKind::Select, {compute(MapKind::Eq, {left, right}), then, otherwise},
                 then.type);
}

Abstract Scalars::addConstant(const Abstract &operand, rt::Slot amount) {
  auto sum = [&](rt::Slot left, rt::Slot right) {
    return rt::computeInteger(Opcode::Add, operand.type, left, right, 0);
  };
  Abstract result = operand;
  result.bits = sum(operand.bits, amount);
  if (const rt::Instruction &inner = prologue[operand.slot];
      inner.opcode == Opcode::Add && inner.type == operand.type &&
      prologue[inner.b].opcode == Opcode::Constant) {
    amount = sum(amount, prologue[inner.b].immediate);
    result.slot = inner.a;
  }
  if (amount != 0)
    result.slot = prologue.append(
        {Opcode::Add, operand.type, result.slot, slotOf(Abstract::constant(amount))});
  return result;
}

} // namespace oblea::specializer
