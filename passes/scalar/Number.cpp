#include "passes/scalar/Number.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace oblea::scalar {

namespace LLVM = mlir::LLVM;
using LLVM::FCmpPredicate;
using LLVM::ICmpPredicate;

namespace {

Type floatType(mlir::Builder &builder, int width) {
  if (width == 16)
    return builder.getF16Type();
  return width == 32 ? builder.getF32Type() : builder.getF64Type();
}

template <typename Op> Number binary(Number a, Operand b) {
  return a.make<Op>(a.value(), a.like(b).value());
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Number arithmetic(Number a, Operand b) {
  if (a.isFloat())
    return binary<FloatOp>(a, b);
  return a.isSigned() ? binary<SignedOp>(a, b) : binary<UnsignedOp>(a, b);
}

Number compare(Number a, Operand b, FCmpPredicate ifFloat, ICmpPredicate ifSigned,
               ICmpPredicate ifUnsigned) {
  Value other = a.like(b).value();
  if (a.isFloat())
    return a.make<LLVM::FCmpOp>(ifFloat, a.value(), other);
  return a.make<LLVM::ICmpOp>(a.isSigned() ? ifSigned : ifUnsigned, a.value(), other);
}

template <typename Op> Number convert(Number a, Type scalar) {
  return a.element() == scalar ? a : a.make<Op>(a.shaped(scalar), a.value());
}

} // namespace

int64_t Number::lanes() const {
  auto vector = dyn_cast<mlir::VectorType>(held.getType());
  return vector ? vector.getNumElements() : 0;
}

Type Number::shaped(Type scalar) const {
  return lanes() ? mlir::VectorType::get({lanes()}, scalar) : scalar;
}

Number Number::like(const Operand &operand) const {
  if (operand.value)
    return with(operand.value);
  mlir::Attribute constant;
  if (isFloat())
    constant = mlir::FloatAttr::get(element(), operand.real);
  else
    constant =
        mlir::IntegerAttr::get(element(), llvm::APInt(64, operand.integer).zextOrTrunc(width()));
  if (auto vector = dyn_cast<mlir::VectorType>(held.getType()))
    constant = mlir::DenseElementsAttr::get(vector, constant);
  return make<LLVM::ConstantOp>(held.getType(), constant);
}

Number Number::bits() const {
  return convert<LLVM::BitcastOp>(*this, where->builder.getIntegerType(width()));
}

Number Number::asFloat() const {
  return convert<LLVM::BitcastOp>(*this, floatType(where->builder, width()));
}

Number Number::toFloat(int width) const {
  Type type = floatType(where->builder, width);
  if (!isFloat())
    return convert<LLVM::SIToFPOp>(isSigned() ? *this : zeroExtend(32), type);
  return width > this->width() ? convert<LLVM::FPExtOp>(*this, type)
                               : convert<LLVM::FPTruncOp>(*this, type);
}

Number Number::toInteger(int width) const {
  Type type = where->builder.getIntegerType(width);
  if (isFloat())
    return convert<LLVM::FPToSIOp>(*this, type);
  if (width < this->width())
    return convert<LLVM::TruncOp>(*this, type);
  return isSigned() ? signExtend(width) : zeroExtend(width);
}

Number Number::zeroExtend(int width) const {
  return convert<LLVM::ZExtOp>(*this, where->builder.getIntegerType(width));
}

Number Number::signExtend(int width) const {
  return convert<LLVM::SExtOp>(*this, where->builder.getIntegerType(width));
}

Number operator+(Number a, Operand b) { return arithmetic<LLVM::FAddOp, LLVM::AddOp>(a, b); }
Number operator-(Number a, Operand b) { return arithmetic<LLVM::FSubOp, LLVM::SubOp>(a, b); }
Number operator*(Number a, Operand b) { return arithmetic<LLVM::FMulOp, LLVM::MulOp>(a, b); }
Number operator/(Number a, Operand b) {
  return arithmetic<LLVM::FDivOp, LLVM::SDivOp, LLVM::UDivOp>(a, b);
}
Number operator%(Number a, Operand b) {
  return arithmetic<LLVM::FRemOp, LLVM::SRemOp, LLVM::URemOp>(a, b);
}
Number operator-(Number a) { return a.isFloat() ? a.make<LLVM::FNegOp>(a.value()) : a.like(0) - a; }

Number operator&(Number a, Operand b) { return binary<LLVM::AndOp>(a, b); }
Number operator|(Number a, Operand b) { return binary<LLVM::OrOp>(a, b); }
Number operator^(Number a, Operand b) { return binary<LLVM::XOrOp>(a, b); }
Number operator<<(Number a, Operand b) { return binary<LLVM::ShlOp>(a, b); }
Number operator>>(Number a, Operand b) {
  return a.isSigned() ? binary<LLVM::AShrOp>(a, b) : shiftRightLogical(a, b);
}
Number shiftRightLogical(Number a, Operand b) { return binary<LLVM::LShrOp>(a, b); }

Number operator<(Number a, Operand b) {
  return compare(a, b, FCmpPredicate::olt, ICmpPredicate::slt, ICmpPredicate::ult);
}
Number operator<=(Number a, Operand b) {
  return compare(a, b, FCmpPredicate::ole, ICmpPredicate::sle, ICmpPredicate::ule);
}
Number operator>(Number a, Operand b) { return a.like(b) < a; }
Number operator>=(Number a, Operand b) { return a.like(b) <= a; }
Number equal(Number a, Operand b) {
  return compare(a, b, FCmpPredicate::oeq, ICmpPredicate::eq, ICmpPredicate::eq);
}
Number unequal(Number a, Operand b) {
  return compare(a, b, FCmpPredicate::une, ICmpPredicate::ne, ICmpPredicate::ne);
}
Number isNan(Number a) { return a.make<LLVM::FCmpOp>(FCmpPredicate::uno, a.value(), a.value()); }

Number select(Number condition, Number a, Operand b) {
  return a.make<LLVM::SelectOp>(condition.value(), a.value(), a.like(b).value());
}

Number nanWhere(Number condition, Number a) {
  // A vector comparison gives all ones, which is a NaN.
  return (a.bits() | condition.signExtend(a.width())).asFloat();
}

Number anyLane(Number condition) {
  if (!condition.lanes())
    return condition;
  Type mask = condition.site().builder.getIntegerType(condition.lanes());
  return unequal(condition.make<LLVM::BitcastOp>(mask, condition.value()), 0);
}

SmallVector<Number> replaceWhere(Number condition, ArrayRef<Number> usual,
                                 llvm::function_ref<SmallVector<Number>()> compute) {
  const Site &site = condition.site();
  auto yield = [&](ArrayRef<Number> numbers) {
    mlir::scf::YieldOp::create(site.builder, site.location,
                               llvm::map_to_vector(numbers, std::mem_fn(&Number::value)));
  };
  auto branch = mlir::scf::IfOp::create(
      site.builder, site.location, anyLane(condition).value(),
      [&](mlir::OpBuilder &, Location) {
        SmallVector<Number> special = compute();
        for (auto [own, other] : llvm::zip_equal(special, usual))
          own = select(condition, own, other);
        yield(special);
      },
      [&](mlir::OpBuilder &, Location) { yield(usual); });
  return llvm::map_to_vector(branch.getResults(),
                             [&](Value value) { return condition.with(value); });
}

Number atLeast(Number x, Operand low) {
  Number bound = x.like(low);
  return select(x < bound, bound, x);
}

Number atMost(Number x, Operand high) {
  Number bound = x.like(high);
  return select(x > bound, bound, x);
}

Number abs(Number a) {
  if (a.isFloat())
    return a.make<LLVM::FAbsOp>(a.value());
  return a.isSigned() ? select(a < 0, -a, a) : a;
}

Number sqrt(Number a) { return a.make<LLVM::SqrtOp>(a.value()); }

Number round(Number a) { return a.make<LLVM::RoundEvenOp>(a.value()); }

Number withSignOf(Number size, Number x) { return (size.bits() | signBit(x)).asFloat(); }

Number signBit(Number a) { return a.bits() & (uint64_t{1} << (a.width() - 1)); }

Number mulAdd(Number a, Operand b, Operand c) {
  if (!a.site().target.hasFma)
    return a * b + c;
  return a.make<LLVM::FMAOp>(a.value(), a.like(b).value(), a.like(c).value());
}

ArrayRef<double> forWidth(Number x, ArrayRef<double> ifSingle, ArrayRef<double> ifDouble) {
  return x.width() == 32 ? ifSingle : ifDouble;
}

Number horner(Number x, ArrayRef<double> coefficients) {
  Number sum = x.like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

Number hornerInPairs(Number x, Number square, ArrayRef<double> coefficients) {
  SmallVector<double, 8> even, odd;
  for (auto [power, coefficient] : llvm::enumerate(coefficients))
    (power % 2 ? odd : even).push_back(coefficient);
  return mulAdd(horner(square, odd), x, horner(square, even));
}

} // namespace oblea::scalar
