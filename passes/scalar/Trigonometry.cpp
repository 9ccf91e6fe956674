// sin and cos, which start from |x| = quadrant * pi / 2 + r with |r| about pi / 4 at most.
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

#include <numbers>

namespace oblea::scalar {
namespace {

struct Angle {
  Number r;
  /// An int32 of which only the low two bits count.
  Number quadrant;
};

constexpr double largestModerate = 0x1p17;

/// Subtracts the multiple of pi / 2 in parts, of which the first cancels exactly.
Angle reduceModerate(Number a) {
  constexpr double shifter = 0x1.8p23;
  Number shifted = mulAdd(a, 2 * std::numbers::inv_pi, shifter);
  bool fused = a.site().target.hasFma;
  Number n = (shifted - shifter).toFloat(fused ? 32 : 64);
  Number r = a.toFloat(n.width());
  for (double part : fused ? ArrayRef<double>(coefficients::halfPiSingle)
                           : ArrayRef<double>(coefficients::halfPiDouble))
    r = mulAdd(n, -part, r);
  return {r.toFloat(32), shifted.bits()};
}

/// Multiplies the significand by the 96 bits of 2 / pi that matter at its exponent: higher ones
/// give whole turns, and lower ones too little to count. No float32 is within 2^-30 of a multiple
/// of pi / 2, so 62 bits of the fraction are enough.
Angle reduceHuge(Number a) {
  Number bits = a.bits().zeroExtend(64);
  Number significand = (bits & 0x7fffff) | 0x800000;
  Number shift = bits.like(254) - (bits >> 23);
  Number skipsWord = shift >= 64;
  auto word = [&](int index) {
    const auto &digits = coefficients::twoOverPi;
    return select(skipsWord, bits.like(digits[index + 1]), digits[index]).value();
  };
  Number high = a.make<mlir::LLVM::FshrOp>(word(2), word(1), shift.value());
  Number low = a.make<mlir::LLVM::FshrOp>(word(1), word(0), shift.value());
  // In units of 2^-64 turns.
  Number turns =
      significand * high + shiftRightLogical(significand * shiftRightLogical(low, 32), 32);

  Number quadrant = shiftRightLogical(turns + (int64_t{1} << 61), 62).toInteger(32);
  // In two halves, because few processors convert vectors of int64.
  Number upper = shiftRightLogical(turns, 30).toInteger(32).toFloat(64);
  Number lower = (turns.toInteger(32) & 0x3fffffff).toFloat(64);
  Number r = (mulAdd(upper, 0x1p30, lower) * (std::numbers::pi * 0x1p-63)).toFloat(32);
  return {nanWhere(equal(a, infinity), r), quadrant};
}

Angle reduce(Number a) {
  Angle moderate = reduceModerate(a);
  Number isHuge = a > largestModerate;
  auto branch = mlir::scf::IfOp::create(
      a.site().builder, a.site().location, anyLane(isHuge).value(),
      [&](mlir::OpBuilder &builder, Location location) {
        Site inside{builder, location, a.site().target};
        Angle huge = reduceHuge({inside, a.value()});
        mlir::scf::YieldOp::create(
            builder, location,
            mlir::ValueRange{select(isHuge, huge.r, moderate.r).value(),
                             select(isHuge, huge.quadrant, moderate.quadrant).value()});
      },
      [&](mlir::OpBuilder &builder, Location location) {
        mlir::scf::YieldOp::create(builder, location,
                                   mlir::ValueRange{moderate.r.value(), moderate.quadrant.value()});
      });
  return {a.with(branch.getResult(0)), a.with(branch.getResult(1))};
}

/// The bits of sin(quadrant * pi / 2 + r).
Number sineBits(Number r, Number quadrant) {
  Number square = r * r;
  Number sine = mulAdd(horner(square, coefficients::sinSingle), r * square, r);
  Number cosine = mulAdd(horner(square, coefficients::cosSingle), square, 1);
  return select((quadrant << 31) < 0, cosine, sine).bits() ^ ((quadrant & 2) << 30);
}

} // namespace

Number sin(Number x) {
  if (x.width() == 64)
    return callLibm("sin", x);
  auto [r, quadrant] = reduce(abs(x));
  return (sineBits(r, quadrant) ^ signBit(x)).asFloat();
}

Number cos(Number x) {
  if (x.width() == 64)
    return callLibm("cos", x);
  auto [r, quadrant] = reduce(abs(x));
  return sineBits(r, quadrant + 1).asFloat();
}

} // namespace oblea::scalar
