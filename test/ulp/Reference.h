// The true values of the math functions.
#pragma once

#include "mlir-dialects/Dialect.h"

#include <cmath>

namespace oblea::ulp {

// The C library lacks these two.
long double erfinv(long double x);
long double digamma(long double x);

/// The C library's answer, in the precision of T.
template <typename T> T reference(ir::MapKind kind, T x, T y) {
  switch (kind) {
  case ir::MapKind::Exp:
    return std::exp(x);
  case ir::MapKind::Log:
    return std::log(x);
  case ir::MapKind::Exp2:
    return std::exp2(x);
  case ir::MapKind::Log2:
    return std::log2(x);
  case ir::MapKind::Log1p:
    return std::log1p(x);
  case ir::MapKind::Expm1:
    return std::expm1(x);
  case ir::MapKind::Sin:
    return std::sin(x);
  case ir::MapKind::Cos:
    return std::cos(x);
  case ir::MapKind::Tan:
    return std::tan(x);
  case ir::MapKind::Tanh:
    return std::tanh(x);
  case ir::MapKind::Erf:
    return std::erf(x);
  case ir::MapKind::Log10:
    return std::log10(x);
  case ir::MapKind::Asin:
    return std::asin(x);
  case ir::MapKind::Acos:
    return std::acos(x);
  case ir::MapKind::Atan:
    return std::atan(x);
  case ir::MapKind::Sinh:
    return std::sinh(x);
  case ir::MapKind::Cosh:
    return std::cosh(x);
  case ir::MapKind::Asinh:
    return std::asinh(x);
  case ir::MapKind::Acosh:
    return std::acosh(x);
  case ir::MapKind::Atanh:
    return std::atanh(x);
  case ir::MapKind::Erfc:
    return std::erfc(x);
  case ir::MapKind::Lgamma:
    return std::lgamma(x);
  case ir::MapKind::Atan2:
    return std::atan2(x, y);
  case ir::MapKind::Hypot:
    return std::hypot(x, y);
  case ir::MapKind::Erfinv:
    return static_cast<T>(erfinv(x));
  case ir::MapKind::Digamma:
    return static_cast<T>(digamma(x));
  default:
    // glibc's long double version takes -2^63 for a positive power of -infinity.
    return std::isinf(x) ? std::pow(double(x), double(y)) : std::pow(x, y);
  }
}

} // namespace oblea::ulp
