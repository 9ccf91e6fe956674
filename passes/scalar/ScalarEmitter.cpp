#include "passes/scalar/ScalarEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "passes/scalar/Functions.h"

namespace oblea {

namespace LLVM = mlir::LLVM;
using ir::MapKind;
using scalar::Number;

namespace {

/// A CPU has no instruction for vectors of integers. A float with enough bits gives the same.
Number quotientOfVectors(Number a, Number b) {
  int width = a.width() <= 16 ? 32 : 64;
  Number quotient = (a.toFloat(width) / b.toFloat(width)).toInteger(32);
  return a.with((a.width() < 32 ? quotient.toInteger(a.width()) : quotient).value());
}

/// The hardware traps on a divisor of 0, and of -1 under the most negative number.
Number divideIntegers(MapKind kind, Number a, Number b) {
  Number isZero = equal(b, 0);
  Number traps = a.isSigned() ? isZero | equal(b, -1) : isZero;
  Number divisor = select(traps, b.like(1), b);
  bool isByFloats = a.lanes() && a.site().target.lanes > 1 && a.width() >= 8 && a.width() <= 32;
  if (kind == MapKind::Rem)
    return isByFloats ? a - quotientOfVectors(a, divisor) * divisor : a % divisor;
  // Dividing by 0 or -1 gives what multiplying by it does.
  return select(traps, a * b, isByFloats ? quotientOfVectors(a, divisor) : a / divisor);
}

/// Gives `g != 0`. A scalar loop branches on it, and so need not wait for the comparison.
Number isSeldomZero(Number g) {
  Number test = unequal(g, 0);
  return g.lanes() || g.site().target.lanes == 1
             ? test
             : test.make<LLVM::ExpectOp>(test.value(), test.like(1).value());
}

/// Multiplies first, unless that leaves the normal range; then dividing first cannot.
Number chainRatio(Number g, Number y, Number x) {
  Number product = g * y;
  Number size = abs(product);
  Number fits =
      (size >= std::ldexp(1.0, 1 - static_cast<int>(g.bias()))) & (size < scalar::infinity);
  return select(unequal(g, 0) & unequal(y, 0),
                select(fits, product, g) / x * select(fits, y.like(1), y), 0);
}

/// For operands that are integers, float32 or float64.
Number apply(MapKind kind, ArrayRef<Number> inputs) {
  Number a = inputs.front();
  Number b = inputs.back();
  switch (kind) {
  case MapKind::Add:
    return a + b;
  case MapKind::Sub:
    return a - b;
  case MapKind::Mul:
    return a * b;
  case MapKind::MultiplyAdd:
    return mulAdd(a, inputs[1], b);
  case MapKind::Div:
    return a.isFloat() ? a / b : divideIntegers(kind, a, b);
  case MapKind::Rem:
    return a.isFloat() ? fmod(a, b) : divideIntegers(kind, a, b);
  case MapKind::Min:
    return a.isFloat() ? nanWhere(isNan(a), atMost(b, a)) : atMost(a, b);
  case MapKind::Max:
    return a.isFloat() ? nanWhere(isNan(a), atLeast(b, a)) : atLeast(a, b);
  case MapKind::Pow:
    return pow(a, b);
  case MapKind::Atan2:
    return atan2(a, b);
  case MapKind::Hypot:
    return hypot(a, b);
  case MapKind::Chain:
    return a.isFloat() ? select(isSeldomZero(a), a * b, 0) : a * b;
  case MapKind::ChainBoth:
    return a.isFloat() ? select(unequal(a, 0) & unequal(b, 0), a * b, 0) : a * b;
  case MapKind::ChainDiv:
    return select(unequal(a, 0), a / b, 0);
  case MapKind::ChainRatio:
    return chainRatio(a, inputs[1], b);
  case MapKind::And:
    return a & b;
  case MapKind::Or:
    return a | b;
  case MapKind::Xor:
    return a ^ b;
  case MapKind::Shl:
    return a << (b & (a.width() - 1));
  case MapKind::Shr:
    return a >> (b & (a.width() - 1));
  case MapKind::Random:
    return philox(a, b);
  case MapKind::Lt:
    return a < b;
  case MapKind::Le:
    return a <= b;
  case MapKind::Eq:
    return equal(a, b);
  case MapKind::Ne:
    return unequal(a, b);
  case MapKind::Neg:
    return -a;
  case MapKind::Abs:
    return abs(a);
  case MapKind::Floor:
    return a.isFloat() ? a.make<LLVM::FFloorOp>(a.value()) : a;
  case MapKind::Ceil:
    return a.isFloat() ? a.make<LLVM::FCeilOp>(a.value()) : a;
  case MapKind::Round:
    return a.isFloat() ? round(a) : a;
  case MapKind::Sqrt:
    return sqrt(a);
#define OBLEA_CASE(Kind, name)                                                                     \
  case MapKind::Kind:                                                                              \
    return scalar::name(a);
    OBLEA_MATH_FUNCTIONS(OBLEA_CASE)
#undef OBLEA_CASE
  case MapKind::Select:
  case MapKind::Cast:
  case MapKind::Bitcast:
    llvm_unreachable("these take a half type as it is");
  }
}

} // namespace

Type registerType(Type scalar) {
  if (ir::isHalf(scalar) || scalar.isUnsignedInteger())
    return mlir::IntegerType::get(scalar.getContext(), scalar.getIntOrFloatBitWidth());
  return scalar;
}

Value ScalarEmitter::emit(Location location, MapKind kind, Type from, Type to,
                          mlir::ValueRange inputs) {
  scalar::Site site{builder, location, target};
  Number first(site, inputs.front(), from.isUnsignedInteger());
  if (kind == MapKind::Select)
    return select(first, first.with(inputs[1]), first.with(inputs[2])).value();
  if (kind == MapKind::Cast)
    return convert(first, from, to).value();

  if (kind == MapKind::Bitcast)
    return first.make<LLVM::BitcastOp>(first.shaped(registerType(to)), first.value()).value();

  Type working = ir::isHalf(from) ? builder.getF32Type() : from;
  Number result = apply(kind, llvm::map_to_vector(inputs, [&](Value input) {
                          return convert(first.with(input), from, working);
                        }));
  return (ir::isComparison(kind) ? result : convert(result, working, from)).value();
}

} // namespace oblea
