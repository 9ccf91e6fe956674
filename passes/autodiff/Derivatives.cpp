// The derivative of each primitive. Gradients are multiplied with `chain`, so that one that is zero
// stays zero against an infinite or NaN partial derivative.
#include "passes/autodiff/Autodiff.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace oblea {
namespace {

using namespace ir;

/// A node with operators, so that the rules read as formulas.
struct Term {
  DagBuilder *dag;
  Value value;

  Term apply(MapKind kind) const { return {dag, dag->map(kind, value)}; }
  Term apply(MapKind kind, Term other) const { return {dag, dag->map(kind, {value, other.value})}; }
  Term like(double number) const { return {dag, dag->number(elementOf(value), number)}; }
  Term then(Term yes, Term no) const { return {dag, dag->select(value, yes.value, no.value)}; }
  Term chain(Term partial) const { return apply(MapKind::Chain, partial); }

  Term operator-() const { return apply(MapKind::Neg); }
  Term operator+(Term other) const { return apply(MapKind::Add, other); }
  Term operator-(Term other) const { return apply(MapKind::Sub, other); }
  Term operator*(Term other) const { return apply(MapKind::Mul, other); }
  Term operator/(Term other) const { return apply(MapKind::Div, other); }
  Term operator<(Term other) const { return apply(MapKind::Lt, other); }
  Term equals(Term other) const { return apply(MapKind::Eq, other); }
};

/// y = f(x) or y = f(x, other), with g the gradient of y.
Term pullBackMap(MapOp op, unsigned operand, Term g) {
  auto term = [&](Value value) { return Term{g.dag, value}; };
  Term y = term(op);
  Term x = term(op.getOperand(operand));
  Term other = term(op.getOperand(op.getNumOperands() == 2 ? 1 - operand : 0));
  Term zero = g.like(0);
  Term one = g.like(1);
  bool first = operand == 0;
  switch (op.getKind()) {
  case MapKind::Add:
    return g;
  case MapKind::Sub:
    return first ? g : -g;
  case MapKind::Neg:
    return -g;
  case MapKind::Mul:
    return g.chain(other);
  case MapKind::Chain:
    return first ? g.chain(other) : g.apply(MapKind::ChainBoth, other);
  case MapKind::ChainBoth:
    return g.apply(MapKind::ChainBoth, other);
  case MapKind::Div:
    return first ? g.chain(one / other) : g.chain(-(y * (one / x)));
  case MapKind::Rem:
    return first ? g : g.chain(((y - other) / x).apply(MapKind::Round));
  case MapKind::Min:
  case MapKind::Max: {
    Term loses = op.getKind() == MapKind::Max ? x < other : other < x;
    return loses.then(zero, x.equals(other).then(g * g.like(0.5), g));
  }
  case MapKind::Pow:
    // x^0 is constant in x, and 0^p in p. Keeping log(0) out keeps second derivatives finite.
    return first ? g.chain(other.chain(x.apply(MapKind::Pow, other - one)))
                 : g.chain(y * y.equals(zero).then(one, other).apply(MapKind::Log));
  case MapKind::Abs:
    return g.chain((zero < x).then(one, (x < zero).then(-one, term(g.dag->detach(y.value)))));
  case MapKind::Sqrt:
    return g.chain(g.like(0.5) / y);
  case MapKind::Exp:
    return g.chain(y);
  case MapKind::Expm1:
    return g.chain(x.apply(MapKind::Exp));
  case MapKind::Log:
    return g.chain(one / x);
  case MapKind::Log1p:
    return g.chain(one / (one + x));
  case MapKind::Sin:
    return g.chain(x.apply(MapKind::Cos));
  case MapKind::Cos:
    return g.chain(-x.apply(MapKind::Sin));
  case MapKind::Tanh:
    return g.chain((one - y) * (one + y));
  case MapKind::Erf:
    return g.chain(g.like(2 * std::numbers::inv_sqrtpi) * (-(x * x)).apply(MapKind::Exp));
  case MapKind::Cast:
    return term(g.dag->cast(g.value, elementOf(x.value)));
  case MapKind::Select:
    return operand == 1 ? other.then(g, zero) : other.then(zero, g);
  default:
    llvm::report_fatal_error("no derivative for " + stringifyMapKind(op.getKind()));
  }
}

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
  auto first = static_cast<int64_t>(op.getFirst());
  auto last = static_cast<int64_t>(op.getLast());
  int64_t count = sizeOf(shape.slice(first, last - first));
  switch (op.getKind()) {
  case ReduceKind::Sum:
    return dag.broadcast(g.value, shape);
  case ReduceKind::Mean:
    return dag.broadcast((g / g.like(static_cast<double>(count))).value, shape);
  case ReduceKind::Prod: {
    Value lines = dag.reshape(
        x.value, {sizeOf(shape.take_front(first)), count, sizeOf(shape.drop_front(last))});
    return g.chain({&dag, dag.reshape(productsOfOthers(dag, lines), shape)}).value;
  }
  default: {
    // Ties share evenly. If the result is NaN, the NaNs do.
    Term hit = x.equals({&dag, op}).apply(MapKind::Or, x.apply(MapKind::Ne, x));
    Term ties{&dag,
              dag.reduce(ReduceKind::Sum, dag.cast(hit.value, elementOf(x.value)), first, last)};
    return hit.then(g / ties, g.like(0)).value;
  }
  }
}

Value pullBackMatmul(DagBuilder &dag, MatmulOp op, unsigned operand, Value g) {
  if (operand == 0)
    return dag.matmul(g, dag.swapLastAxes(op.getRhs()));
  // For a vector, (g' A)' reads the matrix in the order that the forward pass did.
  if (shapeOf(g).back() == 1)
    return dag.swapLastAxes(dag.matmul(dag.swapLastAxes(g), op.getLhs()));
  return dag.matmul(dag.swapLastAxes(op.getLhs()), g);
}

} // namespace

Value pullBack(DagBuilder &dag, Operation *op, unsigned operand, Value g) {
  ArrayRef<int64_t> shape = shapeOf(op->getOperand(operand));
  auto axisOf = [](auto along) { return static_cast<int64_t>(along.getAxis()); };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](MapOp map) {
        return dag.sumTo(dag.broadcast(pullBackMap(map, operand, {&dag, g}).value, shapeOf(g)),
                         shape);
      })
      .Case([&](ReduceOp reduce) { return pullBackReduce(reduce, {&dag, g}); })
      .Case([&](MatmulOp matmul) { return pullBackMatmul(dag, matmul, operand, g); })
      .Case([&](BroadcastOp) { return dag.sumTo(g, shape); })
      .Case<ReshapeOp, VariableOp>([&](auto) { return dag.reshape(g, shape); })
      .Case(
          [&](PermuteOp permute) { return dag.permute(g, inversePermutation(permute.getOrder())); })
      .Case([&](SliceOp slice) {
        return dag.pad(g, axisOf(slice), slice.getStart(), shape[axisOf(slice)]);
      })
      .Case(
          [&](PadOp pad) { return dag.slice(g, axisOf(pad), pad.getStart(), shape[axisOf(pad)]); })
      .Case([&](GatherOp gather) {
        return dag.scatterAdd(g, axisOf(gather), gather.getIndices(), shape[axisOf(gather)]);
      })
      .Case([&](ScatterAddOp scatter) {
        return dag.gather(g, axisOf(scatter), scatter.getIndices());
      })
      .Case([&](ScanOp scan) { return dag.scan(g, axisOf(scan), !scan.getReverse()); })
      .Case([&](SlopeOp slope) { return dag.map(MapKind::Chain, {g, slope.getSlope()}); })
      .Default([&](Operation *) -> Value {
        llvm::report_fatal_error("no derivative for " + op->getName().getStringRef());
      });
}

} // namespace oblea
