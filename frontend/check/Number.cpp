#include "frontend/check/Number.h"

#include "frontend/syntax/Numbers.h"
#include "runtime/plan/Prologue.h"

#include <charconv>
#include <cmath>

namespace oblea::check {
namespace {

template <typename T> T compute(char op, T left, T right) {
  return op == '+'   ? left + right
         : op == '-' ? left - right
         : op == '*' ? left * right
         : op == '/' ? left / right
                     : std::fmod(left, right);
}

Number wrapped(int64_t wide, int64_t narrow, bool isLong) {
  return {false, isLong, false, wide, narrow, static_cast<double>(wide), static_cast<float>(wide)};
}

} // namespace

Number Number::integer(int64_t value) {
  return wrapped(value, static_cast<int32_t>(value), !llvm::isInt<32>(value));
}

Number Number::real(double value) {
  return {.isReal = true, .asFloat64 = value, .asFloat32 = static_cast<float>(value)};
}

Type Number::defaultType(mlir::Builder &types) const {
  return isReal ? Type(types.getF64Type()) : types.getIntegerType(isLong ? 64 : 32);
}

bool Number::fits(Type type) const {
  if (isFloat(type))
    return !std::isfinite(asFloat64) || cast<mlir::FloatAttr>(as(type)).getValue().isFinite();
  if (isReal || !isInteger(type))
    return false;
  unsigned width = type.getIntOrFloatBitWidth();
  if (width == 32)
    return !isLong || isBits;
  return type.isUnsignedInteger() ? llvm::isUIntN(width, asInt64) : llvm::isIntN(width, asInt64);
}

mlir::TypedAttr Number::as(Type type) const {
  if (isFloat(type))
    return ir::numberAttr(type, type.isF32() ? asFloat32 : asFloat64);
  return ir::fromSlot(type, type.isInteger(32) ? asInt32 : asInt64);
}

Number Number::negated() const {
  if (isReal)
    return {.isReal = true, .asFloat64 = -asFloat64, .asFloat32 = -asFloat32};
  return fold("-", integer(0), *this).value_or(*this);
}

std::optional<Literal> parseLiteral(const Node &node, bool negate) {
  std::string text = StringRef(node.text).lower();
  std::erase(text, '_');
  Literal literal;
  if (text.back() == 'l' || (node.is(Kind::Real) && (text.back() == 'f' || text.back() == 'd'))) {
    literal.suffix = text.back();
    text.pop_back();
  }
  if (node.is(Kind::Real)) {
    auto parse = [&](const llvm::fltSemantics &format) {
      llvm::APFloat value(format, text);
      return negate ? -value : value;
    };
    literal.number = Number::real(parse(llvm::APFloat::IEEEdouble()).convertToDouble());
    literal.number.asFloat32 = parse(llvm::APFloat::IEEEsingle()).convertToFloat();
    return std::isinf(literal.number.asFloat64) ? std::nullopt : std::optional(literal);
  }
  unsigned radix = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : 10;
  uint64_t magnitude = 0;
  if (StringRef(text).drop_front(radix == 10 ? 0 : 2).getAsInteger(radix, magnitude) ||
      (radix == 10 && magnitude > uint64_t{std::numeric_limits<int64_t>::max()} + negate))
    return std::nullopt;
  literal.number = Number::integer(static_cast<int64_t>(negate ? -magnitude : magnitude));
  literal.number.isBits = radix != 10 && !negate && llvm::isUInt<32>(magnitude);
  return literal;
}

mlir::DenseElementsAttr parseNumbers(std::string_view list, Type type) {
  rt::DType dtype = ir::toDType(type);
  int64_t size = rt::byteSize(dtype);
  std::vector<char> bytes;
  for (std::string_view item; !(item = ast::nextNumber(list)).empty();) {
    Number number;
    if (ast::isReal(item)) {
      std::from_chars(item.begin(), item.end(), number.asFloat64);
      // What is too small for float32 leaves this as it is.
      number = Number::real(number.asFloat64);
      std::from_chars(item.begin(), item.end(), number.asFloat32);
    } else {
      std::from_chars(item.begin(), item.end(), number.asInt64);
      number = Number::integer(number.asInt64);
    }
    rt::Slot bits = number.asInt64;
    if (type.isF32())
      bits = std::bit_cast<uint32_t>(number.asFloat32);
    else if (type.isF64())
      bits = std::bit_cast<int64_t>(number.asFloat64);
    else if (isFloat(type))
      bits = ir::toSlot(number.as(type));
    bytes.resize(bytes.size() + size);
    rt::storeScalar(dtype, &bytes[bytes.size() - size], bits);
  }
  return mlir::DenseElementsAttr::getFromRawBuffer(
      mlir::RankedTensorType::get({std::ssize(bytes) / size}, type), bytes);
}

std::optional<Number> integerPower(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent >>= 1)
    if (((exponent & 1) && llvm::MulOverflow(result, base, result)) ||
        (exponent > 1 && llvm::MulOverflow(base, base, base)))
      return std::nullopt;
  return Number::integer(result);
}

std::optional<Number> fold(StringRef op, const Number &left, const Number &right) {
  if (left.isReal || right.isReal) {
    if (op.size() != 1 || !StringRef("+-*/%").contains(op))
      return std::nullopt;
    return Number{.isReal = true,
                  .asFloat64 = compute(op[0], left.asFloat64, right.asFloat64),
                  .asFloat32 = compute(op[0], left.asFloat32, right.asFloat32)};
  }
  using rt::Opcode;
  auto opcode = llvm::StringSwitch<std::optional<Opcode>>(op)
                    .Case("+", Opcode::Add)
                    .Case("-", Opcode::Sub)
                    .Case("*", Opcode::Mul)
                    .Case("/", Opcode::Div)
                    .Case("%", Opcode::Rem)
                    .Case("&", Opcode::And)
                    .Case("|", Opcode::Or)
                    .Case("^", Opcode::Xor)
                    .Case("<<", Opcode::ShiftLeft)
                    .Case(">>", Opcode::ShiftRight)
                    .Default(std::nullopt);
  bool isLong = left.isLong || right.isLong;
  if (!opcode ||
      ((op == "/" || op == "%") && (right.asInt64 == 0 || (!isLong && right.asInt32 == 0))))
    return std::nullopt;
  return wrapped(rt::computeInteger(*opcode, rt::DType::Int64, left.asInt64, right.asInt64, 0),
                 rt::computeInteger(*opcode, rt::DType::Int32, left.asInt32, right.asInt32, 0),
                 isLong);
}

} // namespace oblea::check
