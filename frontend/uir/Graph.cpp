#include "frontend/uir/Graph.h"

#include "frontend/uir/Bounds.h"
#include "llvm/ADT/StringExtras.h"

namespace oblea::uir {

using rt::DType;

unsigned Graph::SameNode::getHashValue(const Node *node) {
  return llvm::hash_combine(node->op, node->type, node->shape, node->operands, node->numbers);
}

bool Graph::SameNode::isEqual(const Node *left, const Node *right) {
  auto isMarker = [](const Node *node) {
    return node == getEmptyKey() || node == getTombstoneKey();
  };
  auto identity = [](const Node *node) {
    return std::tie(node->op, node->type, node->operands, node->shape, node->numbers);
  };
  return left == right ||
         (!isMarker(left) && !isMarker(right) && identity(left) == identity(right));
}

const Node *Graph::add(Op op, DType type, ArrayRef<int64_t> shape, Operands operands,
                       ArrayRef<int64_t> numbers) {
  Node wanted{op, type, shape, operands, numbers, static_cast<uint32_t>(all.size()), origin};
  if (auto known = distinct.find(&wanted); known != distinct.end())
    return *known;
  Node &node = all.emplace_back(wanted);
  bool keepsShape = !operands.empty() && operands[0]->shape == shape;
  node.shape = keepsShape ? operands[0]->shape : shape.copy(lists);
  node.operands = operands.copy(lists);
  node.numbers = numbers.copy(lists);
  node.bounds = deriveBounds(node);
  if (op == Op::Array || op == Op::After)
    node.version = &node;
  else if (op == Op::View || op == Op::Load || op == Op::Store)
    node.version = operands[0]->version;
  distinct.insert(&node);
  return &node;
}

const Node *Graph::like(const Node *model, double value) {
  const Node *scalar =
      constant({model->type, model->type == DType::Float32
                                 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                 : static_cast<rt::Slot>(value)});
  return model->rank() == 0 ? scalar : expand(scalar, model->shape);
}

const Node *Graph::map(Op op, Operands operands) {
  bool compares = op == Op::Less || op == Op::Equal;
  return add(op, compares ? DType::Bool : operands.back()->type, operands[0]->shape, operands);
}

const Node *Graph::reshape(const Node *x, ArrayRef<int64_t> shape) {
  return add(Op::Reshape, x->type, shape, x);
}

const Node *Graph::permute(const Node *x, ArrayRef<int64_t> order) {
  Shape shape(llvm::map_range(order, [&](int64_t axis) { return x->shape[axis]; }));
  return add(Op::Permute, x->type, shape, x, order);
}

const Node *Graph::expand(const Node *x, ArrayRef<int64_t> shape) {
  return add(Op::Expand, x->type, shape, x);
}

const Node *Graph::pad(const Node *x, ArrayRef<int64_t> pads) {
  return add(Op::Pad, x->type, paddedShape(x->shape, pads), x, pads);
}

const Node *Graph::reduce(Op op, const Node *x, int64_t count) {
  return add(op, x->type, x->shape.drop_front(count), x);
}

Shape paddedShape(ArrayRef<int64_t> shape, ArrayRef<int64_t> pads) {
  Shape padded(shape);
  for (auto [position, border] : llvm::enumerate(pads))
    padded[position / 2] += border;
  return padded;
}

StringRef spell(DType type) {
  return type == DType::Bool ? "bool" : type == DType::Int32 ? "i32" : "f32";
}

std::string spell(ArrayRef<int64_t> shape) {
  return "[" + llvm::join(llvm::map_range(shape, llvm::itostr), " ") + "]";
}

std::string spell(const Node &node) {
  if (!node.isValue() && !node.isMemory())
    return "void";
  return spell(node.type).str() + (node.isMemory() ? " memory " : " ") + spell(node.shape);
}

} // namespace oblea::uir
