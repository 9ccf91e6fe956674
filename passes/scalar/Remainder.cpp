// Float `%`, which is C's fmod and so is always exact.
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "passes/scalar/Functions.h"

#include <cmath>

namespace oblea::scalar {
namespace {

/// A float that is not negative, as `significand * 2^(exponent - bias - fractionBits)`.
struct Unpacked {
  /// An int64.
  Number significand;
  /// As wide as the float, and at least 1.
  Number exponent;
};

Unpacked unpack(Number x) {
  Number exponent = atLeast(x.bits() >> x.fractionBits(), 1);
  return {(x.bits() - ((exponent - 1) << x.fractionBits())).zeroExtend(64), exponent};
}

/// `(dividend << shift) % divisor`, by long division with `step` bits at a time.
Number shiftedRemainder(Number dividend, Number shift, Number divisor, int step) {
  const Site &site = dividend.site();
  SmallVector<Value> start{dividend.value(), shift.value()};
  auto loop = mlir::scf::WhileOp::create(
      site.builder, site.location, mlir::ValueRange(start).getTypes(), start,
      [&](mlir::OpBuilder &builder, Location location, mlir::ValueRange state) {
        Site inside{builder, location, site.target};
        Number rest(inside, state[0]), left(inside, state[1]);
        Number count = atMost(left, step);
        rest = (rest << count.zeroExtend(64)) % divisor;
        left = left - count;
        mlir::scf::ConditionOp::create(builder, location, anyLane(left > 0).value(),
                                       mlir::ValueRange{rest.value(), left.value()});
      },
      [](mlir::OpBuilder &builder, Location location, mlir::ValueRange state) {
        mlir::scf::YieldOp::create(builder, location, state);
      });
  return dividend.with(loop.getResult(0));
}

/// While the quotient is an exact integer, rounding can only make it one too large, and a fused
/// multiply-add gives what is left exactly.
Number fmodOfVectors(Number x, Number y) {
  Number a = abs(x), b = abs(y);
  Number quotient = a / b;
  Number rest = mulAdd(-quotient.make<mlir::LLVM::FFloorOp>(quotient.value()), b, a);
  Number isQuick = (quotient < std::ldexp(1, x.fractionBits())) & (b < infinity);
  return replaceWhere(equal(isQuick, 0), withSignOf(select(rest < 0, rest + b, rest), x),
                      [&] { return SmallVector<Number>{x % y}; })[0];
}

} // namespace

Number fmod(Number x, Number y) {
  // A CPU's `frem` calls the C library. A GPU, whose threads have one lane, would round a quotient.
  if (x.site().target.lanes > 1)
    return x.lanes() && x.site().target.hasFma ? fmodOfVectors(x, y) : x % y;
  Number a = abs(x), b = abs(y);
  Number isDefined = (a < infinity) & (b > 0);
  Number divides = isDefined & (a >= b);
  Unpacked top = unpack(select(divides, a, 1)), bottom = unpack(select(divides, b, 1));
  int fraction = x.fractionBits();
  Number rest = shiftedRemainder(top.significand, top.exponent - bottom.exponent,
                                 bottom.significand, 62 - fraction);
  Number unit = (bottom.exponent << fraction).asFloat() * std::ldexp(1, -fraction);
  Number size = select(divides, rest.toInteger(x.width()).toFloat(x.width()) * unit, a);
  return select(isDefined, (size.bits() | signBit(x)).asFloat(), std::nan(""));
}

} // namespace oblea::scalar
