// sin, cos and tan, which start from |x| = quadrant * pi / 2 + r with |r| about pi / 4 at most.
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "passes/scalar/Coefficients.h"
#include "passes/scalar/Functions.h"

#include <cmath>
#include <numbers>

namespace oblea::scalar {
namespace {

namespace LLVM = mlir::LLVM;

struct Angle {
  Number r;
  /// An integer as wide as `r`, of which only the low two bits count.
  Number quadrant;
};

double largestModerate(Number a) {
  if (a.width() == 32)
    return 0x1p17;
  return a.site().target.hasFma ? 0x1p40 : 0x1p20;
}

/// Subtracts the multiple of pi / 2 in parts, of which the first cancels exactly.
Number lessRightAngles(Number a, Number count) {
  using namespace coefficients;
  bool fused = a.site().target.hasFma;
  Number n = count.toFloat(fused ? a.width() : 64);
  Number r = a.toFloat(n.width());
  for (double part : fused ? forWidth(a, halfPiSingle, halfPiDouble)
                           : forWidth(a, halfPiSingleWithoutFma, halfPiDoubleWithoutFma))
    r = mulAdd(n, -part, r);
  return r.toFloat(a.width());
}

Angle reduceModerate(Number a) {
  double shifter = std::ldexp(1.5, a.fractionBits());
  Number shifted = mulAdd(a, 2 * std::numbers::inv_pi, shifter);
  return {lessRightAngles(a, shifted - shifter), shifted.bits()};
}

/// Multiplies the significand by the 96 bits of 2 / pi that matter at its exponent: higher ones
/// give whole turns, and lower ones too little to count. No float32 is within 2^-30 of a multiple
/// of pi / 2, so 62 bits of the fraction are enough.
Angle reduceHugeSingle(Number a) {
  Number bits = a.bits().zeroExtend(64);
  Number significand = (bits & 0x7fffff) | 0x800000;
  Number shift = bits.like(254) - (bits >> 23);
  Number skipsWord = shift >= 64;
  auto word = [&](int index) {
    const auto &digits = coefficients::twoOverPiSingle;
    return select(skipsWord, bits.like(digits[index + 1]), digits[index]).value();
  };
  Number high = a.make<LLVM::FshrOp>(word(2), word(1), shift.value());
  Number low = a.make<LLVM::FshrOp>(word(1), word(0), shift.value());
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

/// The 192 bits of `twoOverPiDouble` from bit `shift` up, lowest word first. Selects find them, so
/// that a module needs no data.
SmallVector<Number> windowOfTwoOverPi(Number shift) {
  auto words = llvm::map_to_vector(coefficients::twoOverPiDouble,
                                   [&](uint64_t word) { return shift.like(word); });
  for (size_t distance = 8; distance; distance /= 2) {
    Number moves = unequal(shift & (64 * distance), 0);
    for (size_t i = 0; i + distance < words.size(); ++i)
      words[i] = select(moves, words[i + distance], words[i]);
    words.pop_back_n(distance);
  }
  SmallVector<Number> window;
  for (auto [low, high] : llvm::zip(words, llvm::drop_begin(words)))
    window.push_back(shift.make<LLVM::FshrOp>(high.value(), low.value(), shift.value()));
  return window;
}

/// The same for one float64. None is within 2^-62 of a multiple of pi / 2, so 126 bits of the
/// fraction are enough.
Angle reduceHugeDouble(Number a) {
  constexpr int64_t unit = int64_t{1} << 52;
  Number bits = a.bits();
  Number significand = ((bits & (unit - 1)) | unit).zeroExtend(128);
  SmallVector<Number> window = windowOfTwoOverPi(bits.like(2047) - (bits >> 52));
  auto product = [&](int word) { return significand * window[word].zeroExtend(128); };
  // In units of 2^-128 turns.
  Number turns = (product(2) << 64) + product(1) + shiftRightLogical(product(0), 64);
  Number top = shiftRightLogical(turns, 64).toInteger(64);
  Number quadrant = shiftRightLogical(top + (int64_t{1} << 61), 62);

  // The signed fraction of a quarter turn, in three parts that each convert exactly.
  Number upper = ((top << 2) >> 11).toFloat(64) * 0x1p-53;
  Number middle = (shiftRightLogical(turns, 20).toInteger(64) & (2 * unit - 1)).toFloat(64);
  Number lower = (turns.toInteger(32) & 0xfffff).toFloat(64);
  Pair fraction = exactSum(upper, middle * 0x1p-106);
  fraction.low = mulAdd(lower, 0x1p-126, fraction.low);
  const auto &halfPi = coefficients::halfPiDouble;
  Number r =
      mulAdd(fraction.high, halfPi[0], mulAdd(fraction.high, halfPi[1], fraction.low * halfPi[0]));
  return {nanWhere(equal(a, infinity), r), quadrant};
}

Angle reduceHuge(Number a) {
  if (a.width() == 32)
    return reduceHugeSingle(a);
  if (!a.lanes())
    return reduceHugeDouble(a);
  // Vectors have no products of 128 bits, and a loop over the lanes keeps the code short.
  const Site &site = a.site();
  auto constant = [&](int64_t value) {
    return a.make<LLVM::ConstantOp>(site.builder.getI64Type(), value).value();
  };
  Value first = constant(0), step = constant(1);
  auto loop = mlir::scf::ForOp::create(
      site.builder, site.location, first, constant(a.lanes()), step,
      mlir::ValueRange{a.value(), a.bits().value()},
      [&](mlir::OpBuilder &builder, Location location, Value lane, mlir::ValueRange state) {
        Site inside{builder, location, site.target};
        Number all(inside, a.value());
        Angle one = reduceHugeDouble(all.make<LLVM::ExtractElementOp>(all.value(), lane));
        auto insert = [&](Value vector, Number element) {
          return all.make<LLVM::InsertElementOp>(vector, element.value(), lane).value();
        };
        mlir::scf::YieldOp::create(
            builder, location,
            mlir::ValueRange{insert(state[0], one.r), insert(state[1], one.quadrant)});
      });
  return {a.with(loop.getResult(0)), a.with(loop.getResult(1))};
}

Angle reduce(Number a) {
  Angle moderate = reduceModerate(a);
  SmallVector<Number> parts =
      replaceWhere(a > largestModerate(a), {moderate.r, moderate.quadrant}, [&] {
        Angle huge = reduceHuge(a);
        return SmallVector<Number>{huge.r, huge.quadrant};
      });
  return {parts[0], parts[1]};
}

std::pair<Number, Number> sineAndCosine(Number r) {
  using namespace coefficients;
  Number square = r * r;
  return {mulAdd(horner(square, forWidth(r, sinSingle, sinDouble)), r * square, r),
          mulAdd(horner(square, forWidth(r, cosSingle, cosDouble)), square, 1)};
}

/// sin(quadrant * pi / 2 + r), with its sign flipped by `sign`, if there is one.
Number sineOf(Number r, Number quadrant, std::optional<Number> sign = {}) {
  auto [sine, cosine] = sineAndCosine(r);
  int top = r.width() - 1;
  Number size = select((quadrant << top) < 0, cosine, sine);
  Number flip = (quadrant & 2) << (top - 1);
  flip = sign ? flip ^ *sign : flip;
  // A scalar would take long to get to an integer register and back.
  return r.lanes() ? (size.bits() ^ flip).asFloat() : select(flip < 0, -size, size);
}

using Way = llvm::function_ref<Number()>;

Number branch(Number condition, Way yes, Way no) {
  const Site &site = condition.site();
  auto arm = [&](Way compute) {
    return [&site, compute](mlir::OpBuilder &, Location) {
      mlir::scf::YieldOp::create(site.builder, site.location, compute().value());
    };
  };
  return condition.with(
      mlir::scf::IfOp::create(site.builder, site.location, condition.value(), arm(yes), arm(no))
          .getResult(0));
}

/// A scalar loop often waits for each result, so the first two quadrants have ways of their own,
/// which need not find out what the quadrant is. They give the same bits.
Number byQuadrant(Number x, Way first, Way second, Way general) {
  if (x.lanes() || x.site().target.lanes == 1)
    return general();
  Number a = abs(x);
  // The polynomial would lose the sign of a zero.
  return branch((a < 0.785) & unequal(x, 0), first,
                [&] { return branch((a > 0.786) & (a < 2.356), second, general); });
}

std::pair<Number, Number> fromRightAngle(Number x) {
  return sineAndCosine(lessRightAngles(abs(x), x.like(1)));
}

} // namespace

Number sin(Number x) {
  return byQuadrant(
      x, [&] { return sineAndCosine(x).first; },
      [&] {
        Number size = fromRightAngle(x).second;
        return select(x < 0, -size, size);
      },
      [&] {
        auto [r, quadrant] = reduce(abs(x));
        return sineOf(r, quadrant, signBit(x));
      });
}

Number cos(Number x) {
  return byQuadrant(
      x, [&] { return sineAndCosine(x).second; }, [&] { return -fromRightAngle(x).first; },
      [&] {
        auto [r, quadrant] = reduce(abs(x));
        return sineOf(r, quadrant + 1);
      });
}

Number tan(Number x) {
  auto [r, quadrant] = reduce(abs(x));
  auto [sine, cosine] = sineAndCosine(r);
  Number isOdd = unequal(quadrant & 1, 0);
  Number ratio = select(isOdd, -cosine, sine) / select(isOdd, sine, cosine);
  return (ratio.bits() ^ signBit(x)).asFloat();
}

} // namespace oblea::scalar
