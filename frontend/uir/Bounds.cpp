#include "frontend/uir/Bounds.h"

namespace oblea::uir {
namespace {

Interval hull(Operands candidates) {
  Interval all = boundsOf(candidates.front());
  for (const Node *candidate : candidates.drop_front())
    all = {std::min(all.low, boundsOf(candidate).low),
           std::max(all.high, boundsOf(candidate).high)};
  return all;
}

template <typename Apply> Interval fromEndpoints(const Node &node, Apply apply) {
  Interval a = boundsOf(node.operands[0]);
  Interval b = boundsOf(node.operands[1]);
  auto [low, high] = std::minmax<int64_t>(
      {apply(a.low, b.low), apply(a.low, b.high), apply(a.high, b.low), apply(a.high, b.high)});
  return low < INT32_MIN || high > INT32_MAX ? Interval() : Interval{low, high};
}

Interval remainder(Interval dividend, const Node *divisor) {
  if (divisor->op != Op::Const || divisor->numbers[0] <= 0)
    return {};
  int64_t largest = divisor->numbers[0] - 1;
  return dividend.low >= 0 ? Interval{0, std::min(largest, dividend.high)}
                           : Interval{-largest, largest};
}

} // namespace

// A stack keeps the hull of its parts for those that index it, but has no bounds of its own.
Interval boundsOf(const Node *node) { return node->op == Op::Stack ? Interval() : node->bounds; }

Interval deriveBounds(const Node &node) {
  if (node.op == Op::View) {
    Interval parent = boundsOf(node.operands[0]);
    Interval offset = boundsOf(node.operands[1]);
    return {parent.low + offset.low, parent.high + offset.high};
  }
  if (node.isMemory())
    return {0, 0};
  if (node.type != rt::DType::Int32)
    return {};
  switch (node.op) {
  case Op::Const:
    return {node.numbers[0], node.numbers[0]};
  case Op::Add:
    return fromEndpoints(node, std::plus());
  case Op::Mul:
    return fromEndpoints(node, std::multiplies());
  case Op::Max:
    return fromEndpoints(node, std::ranges::max);
  case Op::Div: {
    Interval divisor = boundsOf(node.operands[1]);
    return divisor.low > 0 || divisor.high < 0 ? fromEndpoints(node, std::divides()) : Interval();
  }
  case Op::Mod:
    return remainder(boundsOf(node.operands[0]), node.operands[1]);
  case Op::Cast:
    return node.operands[0]->type == rt::DType::Bool ? Interval{0, 1} : Interval();
  case Op::Where:
    return hull(node.operands.drop_front());
  case Op::Stack:
    return hull(node.operands);
  case Op::Index:
    return node.operands[0]->op == Op::Stack ? node.operands[0]->bounds : Interval();
  default:
    return {};
  }
}

} // namespace oblea::uir
