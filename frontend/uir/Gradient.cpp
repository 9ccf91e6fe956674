#include "frontend/uir/Gradient.h"

#include "frontend/uir/Shorthand.h"

namespace oblea::uir {
namespace {

constexpr double halfPi = 1.5707964;

/// Whether a path may go on through the node. A store lets it reach memory, where it is refused.
bool carriesGradient(const Node *node) {
  return node->type == rt::DType::Float32 && node->op != Op::Detach && node->op != Op::RoundDown;
}

/// What a node is, if no gradient can pass it; else empty.
StringRef obstacleIn(const Node *node) {
  if (!node->isValue() || node->op == Op::Load)
    return "memory";
  if (node->op == Op::ReduceMul)
    return "'reduce op=mul'";
  if (node->op != Op::Shrink && node->op != Op::Index)
    return {};
  for (auto [position, extent] : llvm::zip(node->operands.drop_front(), node->operands[0]->shape)) {
    if (position->op != Op::Const)
      return "a position that is not a constant";
    if (position->numbers[0] < 0 || position->numbers[0] >= extent)
      return "an index that is out of range";
  }
  return {};
}

class Differentiator {
public:
  Differentiator(Graph &graph, const Text &text) : graph(graph), text(text) {}

  const Node *run(const Node *y, const Node *x) {
    std::vector<const Node *> listed = listDependents(y, x);
    if (!dependsOnX.lookup(y))
      return graph.like(x, 0);
    gradients[y] = graph.like(y, 1);
    for (const Node *node : llvm::reverse(listed)) {
      const Node *incoming = gradients.lookup(node);
      if (!incoming)
        continue;
      if (StringRef obstacle = obstacleIn(node); !obstacle.empty()) {
        text.fail(rt::ErrorCode::Type, graph.origin,
                  "a gradient cannot pass through " + obstacle + ", on line " +
                      Twine(text.siteOf(node->origin).line));
        return nullptr;
      }
      // The caller reports this.
      if (graph.nodes().size() > mostNodes)
        return incoming;
      for (auto [position, operand] : llvm::enumerate(node->operands))
        if (dependsOnX.lookup(operand))
          deliver(operand, contribution(node, position, incoming));
    }
    return gradients.lookup(x);
  }

private:
  /// The nodes that a path from x reaches, in the post-order of y's graph. That order is the same
  /// without the nodes that are older than x, but not without those that cut paths.
  std::vector<const Node *> listDependents(const Node *y, const Node *x) {
    std::vector<const Node *> listed;
    SmallVector<std::pair<const Node *, Operands>> stack;
    auto enter = [&](const Node *node) {
      if (node->id > x->id && dependsOnX.try_emplace(node, false).second)
        stack.emplace_back(node, node->operands);
    };
    dependsOnX[x] = true;
    for (enter(y); !stack.empty();) {
      if (Operands &waiting = stack.back().second; !waiting.empty()) {
        enter(waiting.consume_front());
        continue;
      }
      const Node *node = stack.pop_back_val().first;
      if (carriesGradient(node) && llvm::any_of(node->operands, [&](const Node *operand) {
            return dependsOnX.lookup(operand);
          })) {
        dependsOnX[node] = true;
        listed.push_back(node);
      }
    }
    return listed;
  }

  void deliver(const Node *to, const Node *part) {
    const Node *&sum = gradients[to];
    sum = sum ? graph.map(Op::Add, {sum, part}) : part;
  }

  const Node *mul(const Node *a, const Node *b) { return graph.map(Op::Mul, {a, b}); }
  const Node *recip(const Node *a) { return graph.map(Op::Recip, a); }
  const Node *less(const Node *a, const Node *b) { return graph.map(Op::Less, {a, b}); }
  const Node *where(const Node *c, const Node *a, const Node *b) {
    return graph.map(Op::Where, {c, a, b});
  }

  /// What one operand of `u` receives.
  const Node *contribution(const Node *u, size_t position, const Node *g) {
    const Node *a = u->operands[position];
    switch (u->op) {
    case Op::Add:
    case Op::Cast:
    case Op::Bitcast:
      return g;
    case Op::Mul:
      return mul(g, u->operands[1 - position]);
    case Op::Max: {
      const Node *other = u->operands[1 - position];
      return where(less(other, a), g, where(less(a, other), graph.like(g, 0), graph.scale(g, 0.5)));
    }
    case Op::Where:
      return position == 1 ? where(u->operands[0], g, graph.like(g, 0))
                           : where(u->operands[0], graph.like(g, 0), g);
    case Op::Recip:
      return mul(g, graph.scale(mul(u, u), -1));
    case Op::Exp2:
      return mul(g, graph.scale(u, logOf2));
    case Op::Log2:
      return mul(g, recip(graph.scale(a, logOf2)));
    case Op::Sqrt:
      return mul(g, recip(graph.scale(u, 2)));
    case Op::Sin:
      return mul(g, graph.map(Op::Sin, graph.map(Op::Add, {a, graph.like(a, halfPi)})));
    case Op::Stage:
      return graph.map(Op::Stage, g);
    case Op::Reshape:
      return graph.reshape(g, a->shape);
    case Op::Permute:
      return unpermute(g, u->numbers);
    case Op::Expand:
      return sumGrownAxes(g, a->shape);
    case Op::Pad:
      return unpad(g, u->numbers, a->shape);
    case Op::Shrink:
      return place(g, u->operands.drop_front(), a->shape);
    case Op::Index:
      return place(withRank(g, a->rank()), u->operands.drop_front(), a->shape);
    case Op::Stack:
      return graph.add(Op::Index, g->type, a->shape,
                       {g, graph.integer(static_cast<int64_t>(position))});
    case Op::ReduceAdd:
      return spread(g, a->shape);
    case Op::ReduceMax: {
      const Node *mask = where(less(a, spread(u, a->shape)), graph.like(a, 0), graph.like(a, 1));
      const Node *count = graph.reduce(Op::ReduceAdd, mask, a->rank() - u->rank());
      return mul(spread(mul(g, recip(count)), a->shape), mask);
    }
    default:
      llvm_unreachable("this op has no f32 operand, or is an obstacle");
    }
  }

  /// With leading axes of size 1.
  const Node *withRank(const Node *x, int64_t rank) {
    Shape shape(rank - x->rank(), 1);
    llvm::append_range(shape, x->shape);
    return graph.reshape(x, shape);
  }

  const Node *spread(const Node *x, ArrayRef<int64_t> shape) {
    return graph.expand(withRank(x, std::ssize(shape)), shape);
  }

  const Node *unpermute(const Node *g, ArrayRef<int64_t> order) {
    Shape inverse(order.size());
    for (auto [position, axis] : llvm::enumerate(order))
      inverse[axis] = static_cast<int64_t>(position);
    return graph.permute(g, inverse);
  }

  const Node *sumGrownAxes(const Node *g, ArrayRef<int64_t> shape) {
    if (shape.empty())
      return graph.reduce(Op::ReduceAdd, g, g->rank());
    Shape order;
    Shape kept;
    for (int64_t axis : llvm::seq(g->rank()))
      (shape[axis] == g->shape[axis] ? kept : order).push_back(axis);
    int64_t grown = std::ssize(order);
    order.append(kept);
    if (grown == 0)
      return g;
    return graph.reshape(graph.reduce(Op::ReduceAdd, graph.permute(g, order), grown), shape);
  }

  const Node *unpad(const Node *g, ArrayRef<int64_t> pads, ArrayRef<int64_t> shape) {
    SmallVector<const Node *> operands = {g};
    for (size_t axis = 0; axis < shape.size(); ++axis)
      operands.push_back(graph.integer(pads[2 * axis]));
    return graph.add(Op::Shrink, g->type, shape, operands);
  }

  /// Zeros of this shape around `g`, which starts at the offsets, and at 0 on any further axes.
  const Node *place(const Node *g, Operands offsets, ArrayRef<int64_t> shape) {
    Shape pads;
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      int64_t before = axis < offsets.size() ? offsets[axis]->numbers[0] : 0;
      pads.append({before, extent - before - g->shape[axis]});
    }
    return graph.pad(g, pads);
  }

  Graph &graph;
  const Text &text;
  /// Has an entry for each node that the search has seen.
  DenseMap<const Node *, bool> dependsOnX;
  DenseMap<const Node *, const Node *> gradients;
};

} // namespace

const Node *expandGradient(Graph &graph, const Text &text, const Node *y, const Node *x) {
  return Differentiator(graph, text).run(y, x);
}

} // namespace oblea::uir
