// Arithmetic: folded if it is constant, in the prologue if it is on integer operands, else in the
// DAG.
#include "passes/dag/Simplify.h"
#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

using ir::MapKind;
using rt::Opcode;

int32_t Specializer::append(rt::Instruction step) {
  std::vector<rt::Instruction> &prologue = trace.plan->prologue;
  std::array<int64_t, 4> key = {static_cast<int64_t>(step.opcode) << 8 |
                                    static_cast<int64_t>(step.type),
                                int64_t{step.a} << 32 | step.b, step.c, step.immediate};
  auto [entry, fresh] = instructions.try_emplace(key, prologue.size());
  if (fresh) {
    prologue.push_back(step);
    bytes += 2 * sizeof(step) + sizeof(key) + entryOverhead;
  }
  return entry->second;
}

Abstract Specializer::fetch(rt::Instruction step, rt::Slot bits) {
  Abstract value{Abstract::Operand, step.type, append(step), bits};
  return rt::isFloat(step.type) ? Abstract::data(nodeOf(value)) : value;
}

int32_t Specializer::slotOf(const Abstract &known) {
  return known.kind == Abstract::Operand
             ? known.slot
             : append({.opcode = Opcode::Constant, .immediate = known.bits});
}

Value Specializer::nodeOf(const Abstract &scalar) {
  if (scalar.kind == Abstract::Constant)
    return dag.constant(ir::fromSlot(typeOf(scalar.type), scalar.bits));
  if (scalar.kind != Abstract::Operand)
    return scalar.node;
  Value &node = operandNodes[scalar.slot];
  return node ? node : node = addInput({rt::Buffer::Operand, scalar.slot}, {}, {}, scalar.type);
}

Abstract Specializer::scalarOf(Value node) {
  auto fixed = ir::rankOf(node) == 0 ? dyn_cast_or_null<mlir::IntegerAttr>(splatOf(node)) : nullptr;
  return fixed ? Abstract::constant(ir::toSlot(fixed), ir::toDType(fixed.getType()))
               : Abstract::data(node);
}

Abstract Specializer::scalarOf(rt::Slot bits, DType type) {
  return rt::isFloat(type) ? Abstract::data(dag.constant(ir::fromSlot(typeOf(type), bits)))
                           : Abstract::constant(bits, type);
}

Abstract Specializer::zeroOf(const TypeInfo &type) {
  return type.isReference() ? Abstract::reference(nullptr) : scalarOf(0, type.dtype);
}

std::optional<int64_t> Specializer::pin(const Abstract &scalar, StringRef use) {
  if (!scalar.isKnown())
    return fault(ErrorCode::UnsupportedBody, use + " cannot depend on data (a float, or anything "
                                                   "read from a tensor) in a transformed function");
  if (scalar.kind == Abstract::Operand)
    append({.opcode = Opcode::Guard, .a = scalar.slot, .immediate = scalar.bits});
  return scalar.bits;
}

std::optional<Shape> Specializer::pinAll(const Abstract &array, StringRef use) {
  Object *items = deref(array);
  if (!items)
    return std::nullopt;
  Shape values;
  // Anything longer than a list of axes is refused by whoever asked, so do not unroll it.
  for (int64_t i = 0; i < std::min<int64_t>(items->count, 64); ++i) {
    std::optional<int64_t> value = pin(cellAt(*items, i).value, use);
    if (!value)
      return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

Abstract Specializer::addConstant(const Abstract &operand, rt::Slot amount) {
  auto sum = [&](rt::Slot left, rt::Slot right) {
    return rt::computeInteger(Opcode::Add, operand.type, left, right, 0);
  };
  Abstract result = operand;
  result.bits = sum(operand.bits, amount);
  const std::vector<rt::Instruction> &prologue = trace.plan->prologue;
  if (const rt::Instruction &inner = prologue[operand.slot];
      inner.opcode == Opcode::Add && inner.type == operand.type &&
      prologue[inner.b].opcode == Opcode::Constant) {
    amount = sum(amount, prologue[inner.b].immediate);
    result.slot = inner.a;
  }
  if (amount != 0)
    result.slot =
        append({Opcode::Add, operand.type, result.slot, slotOf(Abstract::constant(amount))});
  return result;
}

Abstract Specializer::compute(MapKind kind, Arguments inputs, DType type) {
  if (ir::isComparison(kind))
    type = DType::Bool;
  if (rt::isFloat(type) || !llvm::all_of(inputs, std::mem_fn(&Abstract::isKnown)))
    return scalarOf(dag.map(
        kind, llvm::map_to_vector(inputs, [&](const Abstract &input) { return nodeOf(input); }),
        typeOf(type)));
  if (kind == MapKind::Neg || kind == MapKind::Abs) {
    Abstract negated = compute(MapKind::Sub, {Abstract::constant(0, type), inputs[0]}, type);
    return kind == MapKind::Neg   ? negated
           : type == DType::UInt8 ? inputs[0]
                                  : compute(MapKind::Max, {negated, inputs[0]}, type);
  }
  if ((kind == MapKind::Add || kind == MapKind::Sub) && inputs[0].kind == Abstract::Operand &&
      inputs[0].type == type && inputs[1].kind == Abstract::Constant)
    return addConstant(inputs[0],
                       compute(kind, {Abstract::constant(0, type), inputs[1]}, type).bits);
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

Result Specializer::checkIndex(const Abstract &index, int64_t count, const Abstract &shown,
                               const Twine &where) {
  Abstract zero = Abstract::constant(0);
  Abstract last = Abstract::constant(count - 1);
  Abstract outside =
      count == 0
          ? Abstract::constant(1, DType::Bool)
          : compute(MapKind::Or,
                    {compute(MapKind::Lt, {index, zero}), compute(MapKind::Lt, {last, index})},
                    DType::Bool);
  if (outside.isKnown() && pin(outside, "") == 0)
    return index;
  Text message{{"index ", (" is outside " + where).str()}, {{shown, {}}}};
  if (outside.isKnown())
    return raise(ErrorCode::Index, message);
  addCheck(outside.node, ErrorCode::Index, message);
  return compute(MapKind::Min, {compute(MapKind::Max, {index, zero}), last});
}

Result Specializer::raise(ErrorCode code, const Text &message) {
  if (!path &&
      llvm::all_of(message.values, [](const auto &value) { return value.first.isKnown(); }))
    return fault(code, pinText({message.pieces, message.values}).value_or(""));
  addCheck(dag.truth(true), code, message);
  gone = true;
  return Abstract::constant(0);
}

Result Specializer::map(MapKind kind, Arguments inputs, const TypeInfo &result) {
  // The check before the program runs cannot see behind function values and virtual calls.
  if (kind == MapKind::Rem && rt::isFloat(result.dtype) && differentiating)
    return fault(
        ErrorCode::UnsupportedBody,
        "'%' on floats has no derivative; write it with floor, or move it into a @NoGrad function");
  bool divides = (kind == MapKind::Div || kind == MapKind::Rem) && !rt::isFloat(result.dtype);
  const Text byZero{{"integer division by zero"}};
  if (!result.isReference()) {
    Abstract faults = divides
                          ? compute(MapKind::Eq, {inputs[1], Abstract::constant(0, result.dtype)})
                          : Abstract::constant(0);
    if (!faults.isKnown())
      addCheck(faults.node, ErrorCode::Arithmetic, byZero);
    else if (pin(faults, "") == 1)
      return raise(ErrorCode::Arithmetic, byZero);
    return compute(kind, inputs, result.dtype);
  }

  SmallVector<Value, 3> nodes;
  Shape shape;
  for (const Abstract &input : inputs) {
    if (!nodes.emplace_back(read(input)))
      return std::nullopt;
    std::optional<Shape> common = broadcastShapes(shape, ir::shapeOf(nodes.back()));
    if (!common)
      return fault(ErrorCode::Shape, "shapes " + rt::toString(dims(shape)) + " and " +
                                         rt::toString(dims(ir::shapeOf(nodes.back()))) +
                                         " do not broadcast together");
    shape = *common;
  }
  if (!rt::checkShape(dims(shape)))
    return std::nullopt;
  if (divides && ir::sizeOf(shape) != 0) {
    Value isZero = dag.map(MapKind::Eq, {nodes[1], dag.number(ir::elementOf(nodes[1]), 0)});
    addCheck(dag.reduceToScalar(ir::ReduceKind::Max, isZero), ErrorCode::Arithmetic, byZero);
  }
  return newTensor(dag.map(kind, nodes, typeOf(result.dtype)));
}

} // namespace oblea::specializer
