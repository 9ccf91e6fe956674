// Runs a float32 function on all 2^32 inputs.
#pragma once

#include "test/ulp/Primitive.h"
#include "test/ulp/Worst.h"

namespace oblea::ulp {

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
  default:
    // glibc's long double version takes -2^63 for a positive power of -infinity.
    return std::isinf(x) ? std::pow(double(x), double(y)) : std::pow(x, y);
  }
}

/// `y` is the second operand, if there is one.
void sweep(const Primitive &primitive, ir::MapKind kind, float y, Worst &worst);

} // namespace oblea::ulp
