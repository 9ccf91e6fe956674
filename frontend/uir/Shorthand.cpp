#include "frontend/uir/Shorthand.h"

namespace oblea::uir {

const Node *expandNeg(Graph &graph, Operands operands) { return graph.scale(operands[0], -1); }

const Node *expandSub(Graph &graph, Operands operands) {
  return graph.map(Op::Add, {operands[0], expandNeg(graph, operands[1])});
}

const Node *expandFdiv(Graph &graph, Operands operands) {
  return graph.map(Op::Mul, {operands[0], graph.map(Op::Recip, operands[1])});
}

const Node *expandRelu(Graph &graph, Operands operands) {
  return graph.map(Op::Max, {operands[0], graph.like(operands[0], 0)});
}

const Node *expandExp(Graph &graph, Operands operands) {
  return graph.map(Op::Exp2, graph.scale(operands[0], log2OfE));
}

const Node *expandLog(Graph &graph, Operands operands) {
  return graph.scale(graph.map(Op::Log2, operands[0]), logOf2);
}

const Node *expandFloor(Graph &graph, Operands operands) {
  const Node *a = operands[0];
  const Node *magnitude = graph.map(Op::Max, {a, expandNeg(graph, a)});
  const Node *isSmall = graph.map(Op::Less, {magnitude, graph.like(a, 0x1p23)});
  // Adding +0 turns -0 into +0.
  const Node *whole = graph.map(Op::Add, {graph.map(Op::RoundDown, a), graph.like(a, 0)});
  return graph.map(Op::Where, {isSmall, whole, a});
}

// The lowering finds the product again, and also those in its gradients.
const Node *expandMatmul(Graph &graph, Operands operands) {
  int64_t m = operands[0]->shape[0];
  int64_t k = operands[0]->shape[1];
  int64_t n = operands[1]->shape[1];
  const Node *left =
      graph.expand(graph.reshape(graph.permute(operands[0], {1, 0}), {k, m, 1}), {k, m, n});
  const Node *right = graph.expand(graph.reshape(operands[1], {k, 1, n}), {k, m, n});
  return graph.reduce(Op::ReduceAdd, graph.map(Op::Mul, {left, right}), 1);
}

} // namespace oblea::uir
