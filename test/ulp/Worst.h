// The largest error seen so far.
#pragma once

#include "mlir-dialects/Dialect.h"

#include <cmath>

namespace oblea::ulp {

/// An ulp is the spacing of the type at the true result. A wrong NaN or sign, or a wrong result
/// where the true one is 0 or infinite, is an infinite error. Overflow counts as the power of two
/// after the largest number.
class Worst {
public:
  explicit Worst(Type type) {
    const llvm::fltSemantics &semantics = cast<mlir::FloatType>(type).getFloatSemantics();
    precision = static_cast<int>(llvm::APFloat::semanticsPrecision(semantics));
    minExponent = llvm::APFloat::semanticsMinExponent(semantics);
    overflow = std::ldexp(2.0L, llvm::APFloat::semanticsMaxExponent(semantics));
  }

  /// If `floor` is above the true result, an ulp is the spacing there, and signs may differ.
  void observe(double x, double y, long double got, long double wanted, long double floor = 0) {
    ++count;
    if (std::abs(wanted) < floor) {
      got += floor - wanted;
      wanted = floor;
    }
    if (double error = errorOf(got, wanted); error > ulps) {
      ulps = error;
      at = {x, y};
    }
  }

  double ulps = 0;
  std::array<double, 2> at{};
  uint64_t count = 0;

private:
  double errorOf(long double got, long double wanted) const {
    if (std::isnan(got) || std::isnan(wanted))
      return std::isnan(got) && std::isnan(wanted) ? 0 : HUGE_VAL;
    if (std::signbit(got) != std::signbit(wanted))
      return HUGE_VAL;
    if (wanted == 0 || std::abs(wanted) >= 2 * overflow)
      return (wanted == 0 ? got == 0 : std::isinf(got)) ? 0 : HUGE_VAL;
    got = std::min(std::abs(got), overflow);
    wanted = std::min(std::abs(wanted), overflow);
    int exponent = std::max(std::ilogb(wanted), minExponent);
    return static_cast<double>(std::ldexp(std::abs(got - wanted), precision - 1 - exponent));
  }

  int precision;
  int minExponent;
  long double overflow;
};

} // namespace oblea::ulp
