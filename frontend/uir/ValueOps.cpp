// The rules of the statements on values.
#include "frontend/uir/Checker.h"
#include "frontend/uir/Gradient.h"
#include "frontend/uir/Shorthand.h"
#include "llvm/ADT/StringSwitch.h"

namespace oblea::uir {

using rt::DType;
using rt::ErrorCode;

const Node *Checker::checkConst() {
  const Node *written = literalOperand(0);
  if (!written || !attribute("dtype"))
    return written;
  std::optional<DType> type = typeAttribute();
  if (!type || type == written->type)
    return type ? written : nullptr;
  if (written->type == DType::Float32)
    return refuse(attribute("dtype")->value, "a float literal allows only f32");
  int64_t value = written->numbers[0];
  return graph.constant({*type, type == DType::Float32
                                    ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                    : value != 0});
}

const Node *Checker::checkElementwise() {
  if (!areValues(0, rule->types) || !areAlike())
    return nullptr;
  return rule->expansion ? rule->expansion(graph, operands) : graph.map(rule->op, operands);
}

const Node *Checker::checkWhere() {
  if (!areValues() || !areAlike(1))
    return nullptr;
  if (operands[0]->type != DType::Bool || operands[0]->shape != operands[1]->shape)
    return refuseOperand(0, "a condition of bool " + spell(operands[1]->shape));
  return graph.map(Op::Where, operands);
}

const Node *Checker::checkCast() {
  std::optional<DType> type = areValues(0, rule->types) ? typeAttribute() : std::nullopt;
  if (type == DType::Bool && rule->op == Op::Bitcast)
    return refuse(attribute("dtype")->value, "'bitcast' gives i32 or f32, not bool");
  return type ? graph.add(rule->op, *type, operands[0]->shape, operands) : nullptr;
}

const Node *Checker::checkReshape() {
  std::optional<Shape> shape = areValues() ? shapeAttribute() : std::nullopt;
  if (!shape)
    return nullptr;
  if (ir::sizeOf(*shape) != operands[0]->size())
    return refuseOperand(0, "as many elements as " + spell(*shape) + " has");
  return graph.reshape(operands[0], *shape);
}

const Node *Checker::checkPermute() {
  std::optional<Shape> order = areValues() ? integers("order", 0) : std::nullopt;
  if (!order)
    return nullptr;
  Shape sorted = *order;
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq(operands[0]->rank())))
    return refuse(attribute("order")->value,
                  "the order must name each axis of " + spell(*operands[0]) + " once",
                  ErrorCode::Shape);
  return graph.permute(operands[0], *order);
}

const Node *Checker::checkExpand() {
  std::optional<Shape> shape = areValues() ? shapeAttribute() : std::nullopt;
  if (!shape)
    return nullptr;
  if (shape->empty())
    return refuse(attribute("shape")->value, "'expand' needs at least one axis", ErrorCode::Shape);
  auto stretches = [](int64_t from, int64_t to) { return from == to || from == 1; };
  if (operands[0]->rank() != 0 && !std::ranges::equal(operands[0]->shape, *shape, stretches))
    return refuseOperand(0, "a scalar, or the sizes " + spell(*shape) + " with any of them 1");
  return graph.expand(operands[0], *shape);
}

const Node *Checker::checkPad() {
  std::optional<Shape> pads = areValues() ? integers("pads", 0) : std::nullopt;
  if (!pads)
    return nullptr;
  if (std::ssize(*pads) != 2 * operands[0]->rank())
    return refuse(attribute("pads")->value,
                  "'pad' needs two numbers for each axis of " + spell(*operands[0]),
                  ErrorCode::Shape);
  return checkSize(paddedShape(operands[0]->shape, *pads)) ? graph.pad(operands[0], *pads)
                                                           : nullptr;
}

const Node *Checker::checkShrink() {
  const Node *x = operands[0];
  if (x->isMemory())
    return checkView();
  std::optional<Shape> shape = areValues() && arePositions(1) ? shapeAttribute() : std::nullopt;
  if (!shape)
    return nullptr;
  if (std::ssize(operands) != 1 + x->rank() || std::ssize(*shape) != x->rank())
    return refuse(statement->op,
                  "'shrink' needs one offset and one size for each axis of " + spell(*x),
                  ErrorCode::Shape);
  for (auto [axis, size, extent] : llvm::enumerate(*shape, x->shape))
    if (!checkWindow(1 + axis, size, extent))
      return nullptr;
  return graph.add(Op::Shrink, x->type, *shape, operands);
}

const Node *Checker::checkStack() {
  if (!areValues() || !areAlike())
    return nullptr;
  Shape shape = {std::ssize(operands)};
  llvm::append_range(shape, operands[0]->shape);
  return checkSize(shape) ? graph.add(Op::Stack, operands[0]->type, shape, operands) : nullptr;
}

const Node *Checker::checkIndex() {
  if (!areValues() || !arePositions(1))
    return nullptr;
  int64_t count = std::ssize(operands) - 1;
  if (count > operands[0]->rank())
    return refuseOperand(0, "an axis for each index");
  return graph.add(Op::Index, operands[0]->type, operands[0]->shape.drop_front(count), operands);
}

const Node *Checker::checkReduce() {
  if (!areValues(0, Numbers))
    return nullptr;
  Token written = attribute("op")->value;
  auto op = llvm::StringSwitch<std::optional<Op>>(written)
                .Case("add", Op::ReduceAdd)
                .Case("mul", Op::ReduceMul)
                .Case("max", Op::ReduceMax)
                .Default(std::nullopt);
  if (!op)
    return refuse(written, "'reduce' takes add, mul or max, not " + quoted(written));
  std::optional<int64_t> count = attribute("pop") ? integer(attribute("pop")->value, 1) : 1;
  if (!count)
    return nullptr;
  if (*count > operands[0]->rank())
    return refuseOperand(0, "a rank of at least " + Twine(*count));
  return graph.reduce(*op, operands[0], *count);
}

const Node *Checker::checkMatmul() {
  if (!areValues(0, Numbers))
    return nullptr;
  const Node *a = operands[0];
  const Node *b = operands[1];
  if (a->rank() != 2)
    return refuseOperand(0, "a matrix");
  if (b->type != a->type || b->rank() != 2 || b->shape[0] != a->shape[1])
    return refuseOperand(1, spell(a->type) + " [" + Twine(a->shape[1]) + " N]");
  return checkSize({a->shape[1], a->shape[0], b->shape[1]}) ? expandMatmul(graph, operands)
                                                            : nullptr;
}

const Node *Checker::checkGradient() {
  if (!areValues(0, Floats))
    return nullptr;
  if (operands[0]->rank() != 0)
    return refuseOperand(0, "a scalar to differentiate");
  if (operands[1]->op == Op::Const)
    return refuse(statement->operands[1], "there is no gradient with respect to a constant");
  return expandGradient(graph, text, operands[0], operands[1]);
}

const Node *Checker::checkAssert() {
  if (!areValues() || !areAlike())
    return nullptr;
  const Node *node = graph.map(Op::Assert, operands);
  program.assertions.push_back({statement->name, node});
  return node;
}

} // namespace oblea::uir
