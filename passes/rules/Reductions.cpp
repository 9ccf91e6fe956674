// Reductions and matrix products.
#include "passes/dag/Lengths.h"
#include "passes/rules/Models.h"
#include "passes/rules/Term.h"

namespace oblea::rules {
namespace {

/// For [outer, n, inner], the product of all the other elements along the middle axis. Halving the
/// axis needs no division, so it is right at zeros and infinities, to every order.
Value productsOfOthers(DagBuilder &dag, Value x) {
  int64_t count = shapeOf(x)[1];
  if (count == 1)
    return dag.broadcast(dag.number(elementOf(x), 1), shapeOf(x));
  int64_t half = count / 2;
  auto piece = [&](Value of, int64_t start, int64_t length) {
    return dag.slice(of, 1, dag.index(start), length);
  };
  auto times = [&](Value left, Value right) { return dag.map(MapKind::Mul, {left, right}); };
  Value low = piece(x, 0, half);
  Value high = piece(x, half, half);
  Value rest =
      productsOfOthers(dag, dag.concat({times(low, high), piece(x, 2 * half, count % 2)}, 1));
  return dag.concat({times(piece(rest, 0, half), high), times(piece(rest, 0, half), low),
                     piece(rest, half, count % 2)},
                    1);
}

Value pullBackReduce(ReduceOp op, Term g) {
  DagBuilder &dag = *g.dag;
  Term x{&dag, op.getSource()};
  ArrayRef<int64_t> shape = shapeOf(x.value);
  int64_t first = op.getFirst();
  int64_t last = op.getLast();
  int64_t count = sizeOf(shape.slice(first, last - first));
  mlir::ValueRange lengths = op.getLengths();
  switch (op.getKind()) {
  case ReduceKind::Sum:
    return dag.broadcast(g.value, shape);
  case ReduceKind::Mean: {
    Term divisor = lengths.empty()
                       ? g.like(static_cast<double>(count))
                       : Term{&dag, countWithin(dag, lengths, first, last, elementOf(op))};
    return dag.broadcast((g / divisor).value, shape);
  }
  case ReduceKind::Prod: {
    // In float64, as the product itself is taken.
    Type wide = mlir::Float64Type::get(dag.context());
    Value lines =
        dag.reshape(dag.cast(fillBeyond(dag, x.value, lengths, 1), wide),
                    {sizeOf(shape.take_front(first)), count, sizeOf(shape.drop_front(last))});
    Value others = dag.reshape(productsOfOthers(dag, lines), shape);
    return dag.cast(dag.map(MapKind::Chain, {dag.cast(g.value, wide), others}), elementOf(x.value));
  }
  case ReduceKind::Min:
  case ReduceKind::Max: {
    // Ties share evenly. If the result is NaN, the NaNs do.
    Term hit = x.equals({&dag, op}).apply(MapKind::Or, x.apply(MapKind::Ne, x));
    Term ties{&dag, dag.reduce(ReduceKind::Sum, dag.cast(hit.value, elementOf(x.value)), first,
                               last, lengths)};
    return hit.then(g / ties, g.like(0)).value;
  }
  }
}

Value pullBackMatmul(DagBuilder &dag, MatmulOp op, unsigned operand, Value g) {
  // The zeros of g stay zeros, and so do those of an operand that is a gradient itself.
  bool isGradient = operand == 0 ? chainsRight(op.getChained()) : chainsLeft(op.getChained());
  Chained onLeft = isGradient ? Chained::Both : Chained::Left;
  Chained onRight = isGradient ? Chained::Both : Chained::Right;
  // Gives the lengths with those of m, n and k, which are numbered from 0, in another order.
  auto within = [&](std::array<size_t, 3> order) {
    SmallVector<Value> lengths(op.getLengths());
    for (size_t place = 0; place < 3 && !lengths.empty(); ++place)
      lengths[lengths.size() - 3 + place] = op.getLengths().take_back(3)[order[place]];
    return lengths;
  };
  if (operand == 0)
    return dag.matmul(g, dag.swapLastAxes(op.getRhs()), onLeft, {}, within({0, 2, 1}));
  // For a vector, (g' A)' reads the matrix in the order that the forward pass did.
  if (shapeOf(g).back() == 1)
    return dag.swapLastAxes(
        dag.matmul(dag.swapLastAxes(g), op.getLhs(), onLeft, {}, within({1, 2, 0})));
  return dag.matmul(dag.swapLastAxes(op.getLhs()), g, onRight, elementOf(g), within({2, 1, 0}));
}

/// The lengths of all the items, of which `differ` says whether each has its own.
SmallVector<Value> batchLengths(Batcher &items, mlir::ValueRange lengths, int64_t rank,
                                bool &differ) {
  SmallVector<Value> all;
  for (Value length : lengths) {
    all.push_back(items.aligned(length, rank));
    differ = differ || items.lookUp(length);
  }
  if (!all.empty())
    all.insert(all.begin(), items.dag.index(items.count));
  return all;
}

/// With a matrix that all items share, their products are one larger product. So is that matrix's
/// gradient, which else would be stored for each item. Gives null for any other product.
Value multiplyByShared(MatmulOp op, Batcher &items) {
  DagBuilder &dag = items.dag;
  Value lhs = items.lookUp(op.getLhs());
  Value rhs = items.lookUp(op.getRhs());
  if (rankOf(op) != 2 || !op.getLengths().empty() || (lhs && rhs))
    return {};
  int64_t depth = shapeOf(op.getLhs()).back();
  auto rowsOf = [&](Value stack) { return dag.reshape(stack, {sizeOf(stack) / depth, depth}); };
  if (lhs)
    return dag.reshape(dag.matmul(rowsOf(lhs), op.getRhs(), op.getChained(), elementOf(op)),
                       items.stacked(op));
  Chained swapped = op.getChained() == Chained::Left    ? Chained::Right
                    : op.getChained() == Chained::Right ? Chained::Left
                                                        : op.getChained();
  Value product = dag.matmul(rowsOf(dag.swapLastAxes(rhs)), dag.swapLastAxes(op.getLhs()), swapped,
                             elementOf(op));
  return dag.swapLastAxes(dag.reshape(product, {items.count, shapeOf(op)[1], shapeOf(op)[0]}));
}

} // namespace

template <> struct Rules<ReduceOp> : PassesGradients {
  static void pullBack(ReduceOp op, Pullback &back) {
    back.give(0, [&] {
      return fillBeyond(back.dag, pullBackReduce(op, {&back.dag, back.gradient()}),
                        op.getLengths());
    });
  }
  static Value pushForward(ReduceOp op, Pushforward &forward) {
    if (op.getKind() == ReduceKind::Sum || op.getKind() == ReduceKind::Mean)
      return forward.applyLinear(op);
    DagBuilder &dag = forward.dag;
    Value partials = pullBackReduce(op, {&dag, dag.number(elementOf(op), 1)});
    // What does not win has no effect, even if its tangent is infinite.
    MapKind times = op.getKind() == ReduceKind::Prod ? MapKind::Chain : MapKind::ChainBoth;
    return dag.reduce(ReduceKind::Sum, dag.map(times, {forward.tangent(0), partials}),
                      op.getFirst(), op.getLast(), op.getLengths());
  }
  static Value batch(ReduceOp op, Batcher &items) {
    bool differ = false;
    SmallVector<Value> lengths = batchLengths(items, op.getLengths(), rankOf(op), differ);
    Value source = items.full(op.getSource());
    int64_t first = op.getFirst() + 1;
    int64_t last = op.getLast() + 1;
    return differ ? reduceMasked(items.dag, op.getKind(), source, first, last, lengths)
                  : items.dag.reduce(op.getKind(), source, first, last, lengths);
  }
  /// An axis that it reduces changes its extent.
  static int64_t axisAfter(ReduceOp, unsigned, int64_t axis) { return axis; }
};

template <> struct Rules<MatmulOp> : PassesGradients {
  static void pullBack(MatmulOp op, Pullback &back) {
    for (unsigned operand : {0, 1})
      back.give(operand, [&] {
        Value part = fillBeyond(back.dag, pullBackMatmul(back.dag, op, operand, back.gradient()),
                                lengthsOfFactor(op.getLengths(), operand));
        return back.dag.cast(part, elementOf(op.getOperand(operand)));
      });
  }
  static Value pushForward(MatmulOp op, Pushforward &forward) {
    auto product = [&](Value lhs, Value rhs, Chained chained) {
      return lhs && rhs ? forward.dag.matmul(lhs, rhs, chained, elementOf(op), op.getLengths())
                        : Value();
    };
    return forward.add(product(forward.tangent(0), op.getRhs(),
                               chainsRight(op.getChained()) ? Chained::Both : Chained::Left),
                       product(op.getLhs(), forward.tangent(1),
                               chainsLeft(op.getChained()) ? Chained::Both : Chained::Right));
  }
  static Value batch(MatmulOp op, Batcher &items) {
    if (Value merged = multiplyByShared(op, items))
      return merged;
    bool differ = false;
    SmallVector<Value> lengths = batchLengths(items, op.getLengths(), rankOf(op), differ);
    Value lhs = items.full(op.getLhs());
    Value rhs = items.full(op.getRhs());
    return differ ? matmulMasked(items.dag, op, lhs, rhs, lengths)
                  : items.dag.matmul(lhs, rhs, op.getChained(), elementOf(op), lengths);
  }
  static int64_t axisAfter(MatmulOp op, unsigned operand, int64_t axis) {
    return axis == rankOf(op) - 1 - operand ? -1 : axis;
  }
};

template void attach<ReduceOp>(mlir::MLIRContext &);
template void attach<MatmulOp>(mlir::MLIRContext &);

// The builtins.

namespace {

template <ReduceKind Kind> Value buildReduce(PrimitiveCall &call) {
  Value source = call.tensor(0);
  std::optional<int64_t> first = source ? call.integer(1, "an axis") : std::nullopt;
  std::optional<int64_t> last = first ? call.integer(2, "an axis") : std::nullopt;
  if (!last)
    return {};
  bool needsOne = Kind == ReduceKind::Min || Kind == ReduceKind::Max;
  if (needsOne && sizeOf(shapeOf(source).slice(*first, *last - *first)) == 0)
    return failShape(Twine("there is no ") + (Kind == ReduceKind::Min ? "smallest" : "largest") +
                     " of no elements, in shape " + shapeText(source));
  Value result = call.dag.reduce(Kind, source, *first, *last);
  return result == source && Kind != ReduceKind::Prod ? withoutMinusZero(call.dag, result) : result;
}

Value buildSumTo(PrimitiveCall &call) {
  Value source = call.tensor(0);
  std::optional<Shape> target = source ? call.shape(1) : std::nullopt;
  if (!target)
    return {};
  if (!broadcastsTo(*target, shapeOf(source)))
    return failShape("cannot sum shape " + shapeText(source) + " to " +
                     rt::toString(dims(*target)));
  return call.dag.sumTo(source, *target);
}

template <Chained Zeros> Value buildMatmul(PrimitiveCall &call) {
  DagBuilder &dag = call.dag;
  Value lhs = call.tensor(0);
  Value rhs = lhs ? call.tensor(1) : Value();
  if (!rhs)
    return {};
  Shape left(shapeOf(lhs));
  Shape right(shapeOf(rhs));
  // A vector counts as a row on the left and as a column on the right, and the result drops that
  // axis.
  if (left.size() == 1)
    left.insert(left.begin(), 1);
  if (right.size() == 1)
    right.push_back(1);
  std::optional<Shape> batch;
  if (!left.empty() && !right.empty() && left.back() == right[right.size() - 2])
    batch = broadcastShapes(ArrayRef(left).drop_back(2), ArrayRef(right).drop_back(2));
  if (!batch)
    return failShape("cannot multiply shapes " + shapeText(lhs) + " and " + shapeText(rhs) +
                     " as matrices");
  Shape shape = *batch;
  if (rankOf(lhs) > 1)
    shape.push_back(left[left.size() - 2]);
  if (rankOf(rhs) > 1)
    shape.push_back(right.back());
  if (!rt::checkShape(dims(shape)))
    return {};
  auto stacked = [&](Value operand, ArrayRef<int64_t> own) {
    Shape full = *batch;
    llvm::append_range(full, own.take_back(2));
    return dag.broadcast(dag.reshape(operand, own), full);
  };
  int64_t depth = left.back();
  int64_t rows = left[left.size() - 2];
  int64_t columns = right.back();
  auto isSingle = [](ArrayRef<int64_t> stack) { return sizeOf(stack.drop_back(2)) == 1; };
  Value product;
  if (isSingle(right)) {
    // The stack on the left is just a taller matrix.
    product = dag.matmul(dag.reshape(lhs, {sizeOf(ArrayRef(left).drop_back()), depth}),
                         dag.reshape(rhs, {depth, columns}), Zeros);
  } else if (isSingle(left) && goesSideBySide(rows, depth, columns)) {
    // Thin matrices go side by side, or each would make a gradient as large as the left one.
    int64_t count = sizeOf(*batch);
    Value wide = dag.permute(dag.reshape(rhs, {count, depth, columns}), {1, 0, 2});
    product = dag.matmul(dag.reshape(lhs, {rows, depth}),
                         dag.reshape(wide, {depth, count * columns}), Zeros);
    product = dag.permute(dag.reshape(product, {rows, count, columns}), {1, 0, 2});
  } else {
    product = dag.matmul(stacked(lhs, left), stacked(rhs, right), Zeros);
  }
  return dag.reshape(depth == 1 ? withoutMinusZero(dag, product) : product, shape);
}

} // namespace

ArrayRef<Primitive> primitivesOfReductions() {
  static const Primitive all[] = {
      primitive<ReduceOp>("reduce.sum", buildReduce<ReduceKind::Sum>),
      primitive<ReduceOp>("reduce.mean", buildReduce<ReduceKind::Mean>),
      primitive<ReduceOp>("reduce.prod", buildReduce<ReduceKind::Prod>),
      primitive<ReduceOp>("reduce.min", buildReduce<ReduceKind::Min>),
      primitive<ReduceOp>("reduce.max", buildReduce<ReduceKind::Max>),
      primitive<ReduceOp>("prim.sumTo", buildSumTo),
      primitive<MatmulOp>("prim.matmul", buildMatmul<Chained::None>),
      primitive<MatmulOp>("prim.weigh", buildMatmul<Chained::Left>),
      primitive<MatmulOp>("prim.weighBy", buildMatmul<Chained::Right>),
      primitive<MatmulOp>("prim.weighBoth", buildMatmul<Chained::Both>),
  };
  return all;
}

} // namespace oblea::rules
