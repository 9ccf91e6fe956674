#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea::rules {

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
  Term over(Term divisor) const { return apply(MapKind::ChainDiv, divisor); }
  Term timesOver(Term factor, Term divisor) const {
    return {dag, dag->map(MapKind::ChainRatio, {value, factor.value, divisor.value})};
  }
  /// Whether it is finite and has all its digits, which 0 has not.
  Term isNormal() const {
    const llvm::fltSemantics &format = cast<mlir::FloatType>(elementOf(value)).getFloatSemantics();
    Term size = apply(MapKind::Abs);
    Term smallest = like(llvm::APFloat::getSmallestNormalized(format).convertToDouble());
    return smallest.apply(MapKind::Le, size) & (size < like(INFINITY));
  }

  Term operator-() const { return apply(MapKind::Neg); }
  Term operator+(Term other) const { return apply(MapKind::Add, other); }
  Term operator-(Term other) const { return apply(MapKind::Sub, other); }
  Term operator*(Term other) const { return apply(MapKind::Mul, other); }
  Term operator/(Term other) const { return apply(MapKind::Div, other); }
  Term operator<(Term other) const { return apply(MapKind::Lt, other); }
  Term operator&(Term other) const { return apply(MapKind::And, other); }
  Term operator!() const { return {dag, dag->negate(value)}; }
  Term equals(Term other) const { return apply(MapKind::Eq, other); }
};

} // namespace oblea::rules
