// `oblea.map`. Gradients are multiplied with `chain`, so that one that is zero stays zero against
// an infinite or NaN partial derivative. They are divided directly, since a reciprocal can overflow
// where the quotient fits.
#include "passes/rules/Models.h"
#include "passes/rules/Term.h"

#include <numbers>

namespace oblea::rules {
namespace {

/// y = x^p, by x. A power of 0 is constant in x.
Term timesPartialByBase(Term g, Term x, Term p, Term y) {
  Term partial = p.chain(x.apply(MapKind::Pow, p - p.like(1)));
  // From 1 up, x^(p - 1) lies between 1 and y. Below, it can be out of range where g p y / x is
  // not.
  Term isOutOfRange = (p < p.like(1)) & !partial.isNormal() & y.isNormal();
  return isOutOfRange.then(g.chain(p).timesOver(y, x), g.chain(partial));
}

/// y = x^p, by p. Keeping log(0) out makes 0^p constant, and keeps second derivatives finite.
Term timesPartialByExponent(Term g, Term x, Term y) {
  Term logarithm = y.equals(y.like(0)).then(y.like(1), x).apply(MapKind::Log);
  Term partial = y * logarithm;
  return (partial.apply(MapKind::Abs) < y.like(INFINITY))
      .then(g.chain(partial), g.chain(logarithm).chain(y));
}

/// sqrt(1 - x^2), without cancelling.
Term cosineOfArc(Term x) { return ((x.like(1) - x) * (x.like(1) + x)).apply(MapKind::Sqrt); }

/// The derivative of digamma, in float64: ten steps, then the asymptotic series.
Term trigamma(Term narrow) {
  Term x{narrow.dag,
         narrow.dag->cast(narrow.value, mlir::Float64Type::get(narrow.value.getContext()))};
  Term one = x.like(1);
  Term isNegative = x < x.like(0);
  Term start = isNegative.then(one - x, x);
  constexpr int steps = 10;
  Term reciprocal = one / (start + x.like(steps));
  Term square = reciprocal * reciprocal;
  Term sum = x.like(0);
  // The Bernoulli numbers, from the sixteenth down.
  for (double term :
       {-3617.0 / 510, 7.0 / 6, -691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30, 1.0 / 6})
    sum = (sum + x.like(term)) * square;
  sum = (sum + x.like(0.5) * reciprocal + one) * reciprocal;
  for (int step = steps - 1; step >= 0; --step) {
    reciprocal = one / (start + x.like(step));
    sum = sum + reciprocal * reciprocal;
  }
  Term pi = x.like(std::numbers::pi);
  Term pole = pi / (pi * (x - x.apply(MapKind::Round))).apply(MapKind::Sin);
  return {x.dag,
          x.dag->cast(isNegative.then(pole * pole - sum, sum).value, elementOf(narrow.value))};
}

/// g times the partial derivative of y = f(x) or y = f(x, other) by x. g is a gradient of y or a
/// tangent of x. It has no value if there is no derivative.
Term timesPartial(MapOp op, unsigned operand, Term g) {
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
  case MapKind::MultiplyAdd:
    return operand == 2 ? g : g.chain(term(op.getOperand(1 - operand)));
  case MapKind::Chain:
    return first ? g.chain(other) : g.apply(MapKind::ChainBoth, other);
  case MapKind::ChainBoth:
    return g.apply(MapKind::ChainBoth, other);
  case MapKind::Div:
  case MapKind::ChainDiv:
    return first ? g.over(other) : (-g).timesOver(y, x);
  case MapKind::ChainRatio:
    return operand == 2 ? (-g).timesOver(y, x)
                        : g.timesOver(term(op.getOperand(1 - operand)), term(op.getOperand(2)));
  case MapKind::Rem:
    return first ? g : g.chain(((y - other) / x).apply(MapKind::Round));
  case MapKind::Min:
  case MapKind::Max: {
    Term loses = op.getKind() == MapKind::Max ? x < other : other < x;
    return loses.then(zero, x.equals(other).then(g * g.like(0.5), g));
  }
  case MapKind::Pow:
    return first ? timesPartialByBase(g, x, other, y) : timesPartialByExponent(g, other, y);
  case MapKind::Abs:
    return g.chain((zero < x).then(one, (x < zero).then(-one, term(g.dag->detach(y.value)))));
  case MapKind::Sqrt:
    return g.chain(g.like(0.5) / y);
  case MapKind::Exp:
    return g.chain(y);
  case MapKind::Expm1:
    return g.chain(x.apply(MapKind::Exp));
  case MapKind::Exp2:
    return g.chain(y * g.like(std::numbers::ln2));
  case MapKind::Log2:
    return g.over(x) * g.like(std::numbers::log2e);
  case MapKind::Log:
    return g.over(x);
  case MapKind::Log1p:
    return g.over(one + x);
  case MapKind::Sin:
    return g.chain(x.apply(MapKind::Cos));
  case MapKind::Cos:
    return g.chain(-x.apply(MapKind::Sin));
  case MapKind::Tan:
    return g.chain(one + y * y);
  case MapKind::Tanh:
    return g.chain((one - y) * (one + y));
  case MapKind::Erf:
    return g.chain(g.like(2 * std::numbers::inv_sqrtpi) * (-(x * x)).apply(MapKind::Exp));
  case MapKind::Erfc:
    return g.chain(g.like(-2 * std::numbers::inv_sqrtpi) * (-(x * x)).apply(MapKind::Exp));
  case MapKind::Erfinv:
    return g.chain(g.like(0.5 / std::numbers::inv_sqrtpi) * (y * y).apply(MapKind::Exp));
  case MapKind::Log10:
    return g.over(x) * g.like(std::numbers::log10e);
  case MapKind::Asin:
    return g.over(cosineOfArc(x));
  case MapKind::Acos:
    return (-g).over(cosineOfArc(x));
  case MapKind::Atan:
    return g.over(one + x * x);
  case MapKind::Atan2: {
    Term length = x.apply(MapKind::Hypot, other);
    return (first ? g : -g).timesOver(other / length, length);
  }
  case MapKind::Hypot:
    // Like `norm`, it has a gradient of 0 at the origin.
    return g.chain(y.equals(zero).then(zero, x / y));
  case MapKind::Sinh:
    return g.chain(x.apply(MapKind::Cosh));
  case MapKind::Cosh:
    return g.chain(x.apply(MapKind::Sinh));
  case MapKind::Asinh:
    return g.over(x.apply(MapKind::Hypot, one));
  case MapKind::Acosh:
    return g.over((x - one).apply(MapKind::Sqrt) * (x + one).apply(MapKind::Sqrt));
  case MapKind::Atanh:
    return g.over((one - x) * (one + x));
  case MapKind::Lgamma:
    return g.chain(x.apply(MapKind::Digamma));
  case MapKind::Digamma:
    return g.chain(trigamma(x));
  case MapKind::Cast:
    return g;
  case MapKind::Select:
    return operand == 1 ? other.then(g, zero) : other.then(zero, g);
  case MapKind::Floor:
  case MapKind::Ceil:
  case MapKind::Round:
    return zero;
  case MapKind::And:
  case MapKind::Or:
  case MapKind::Xor:
  case MapKind::Shl:
  case MapKind::Shr:
  case MapKind::Random:
  case MapKind::Lt:
  case MapKind::Le:
  case MapKind::Eq:
  case MapKind::Ne:
  case MapKind::Bitcast:
    return term({});
  }
}

} // namespace

template <> struct Rules<MapOp> {
  static bool passesGradient(MapOp op, unsigned, uint64_t) {
    return !llvm::is_contained({MapKind::Floor, MapKind::Ceil, MapKind::Round}, op.getKind());
  }

  static void pullBack(MapOp op, Pullback &back) {
    DagBuilder &dag = back.dag;
    for (unsigned operand : llvm::seq(op.getNumOperands()))
      back.give(operand, [&] {
        Value part = timesPartial(op, operand, {&dag, back.gradient()}).value;
        Value x = op.getOperand(operand);
        return part
                   ? dag.sumTo(dag.broadcast(dag.cast(part, elementOf(x)), shapeOf(op)), shapeOf(x))
                   : part;
      });
  }

  static Value pushForward(MapOp op, Pushforward &forward) {
    DagBuilder &dag = forward.dag;
    if (op.getKind() == MapKind::Select)
      return forward.applyLinear(op);
    Value sum;
    for (unsigned operand : llvm::seq(op.getNumOperands())) {
      Value tangent = forward.tangent(operand);
      Value part = tangent ? timesPartial(op, operand, {&dag, tangent}).value : Value();
      if (tangent && !part) {
        (void)reportMissingRule(op, "derivative");
        forward.fail();
      }
      sum = forward.add(sum, part);
    }
    return sum ? dag.cast(sum, elementOf(op)) : sum;
  }

  static Value batch(MapOp op, Batcher &items) {
    auto inputs = llvm::map_to_vector(
        op.getInputs(), [&](Value input) { return items.aligned(input, rankOf(op)); });
    return items.dag.map(op.getKind(), inputs, elementOf(op));
  }

  static int64_t axisAfter(MapOp, unsigned, int64_t axis) { return axis; }
};

template void attach<MapOp>(mlir::MLIRContext &);

} // namespace oblea::rules
