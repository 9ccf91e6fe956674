// Arithmetic on pairs of float64, for the steps where 53 bits are too few.
#pragma once

#include "passes/scalar/Number.h"

namespace oblea::scalar {

/// The sum of its parts, of which `low` is by far the smaller.
struct Pair {
  Number high, low;
};

/// `larger + smaller` and its rounding error. Exact if `larger` is that, or is 0.
inline Pair exactSum(Number larger, Number smaller) {
  Number sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

/// `a * b` and its rounding error. Exact unless something nears overflow or underflow.
inline Pair exactProduct(Number a, Number b) {
  Number product = a * b;
  if (a.site().target.hasFma)
    return {product, mulAdd(a, b, -product)};
  // Halves of 26 bits multiply exactly.
  auto split = [](Number x) -> Pair {
    Number scaled = x * (0x1p27 + 1);
    Number high = scaled - (scaled - x);
    return {high, x - high};
  };
  Pair x = split(a), y = split(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

/// The first operand must be the larger, or 0.
inline Pair operator+(Pair larger, Number smaller) {
  Pair sum = exactSum(larger.high, smaller);
  return {sum.high, sum.low + larger.low};
}

inline Pair operator*(Pair a, Number b) {
  Pair product = exactProduct(a.high, b);
  return {product.high, mulAdd(a.low, b, product.low)};
}

inline Pair operator*(Pair a, Pair b) {
  Pair product = a * b.high;
  return {product.high, mulAdd(a.high, b.low, product.low)};
}

} // namespace oblea::scalar
