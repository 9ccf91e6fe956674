// Compares the primitives that have one right answer with LLVM's software arithmetic.
#include "test/ulp/Checks.h"
#include "llvm/ADT/APSInt.h"

#include <cmath>

namespace oblea::ulp {
namespace {

using ir::MapKind;
using llvm::APFloat;
using llvm::APInt;
using llvm::APSInt;
using enum ir::MapKind;

using Words = std::array<uint32_t, 4>;

constexpr Words philox(Words counter, std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    uint64_t first = uint64_t{0xD2511F53} * counter[0], second = uint64_t{0xCD9E8D57} * counter[2];
    counter = {uint32_t(second >> 32) ^ counter[1] ^ key[0], uint32_t(second),
               uint32_t(first >> 32) ^ counter[3] ^ key[1], uint32_t(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

// The known answers that the generator's authors publish with Random123.
static_assert(philox({}, {}) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
static_assert(philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}) ==
              Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
static_assert(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}) ==
              Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});

uint64_t randomBits(uint64_t seed, uint64_t counter) {
  Words words = philox({llvm::Lo_32(counter), llvm::Hi_32(counter), 0, 0},
                       {llvm::Lo_32(seed), llvm::Hi_32(seed)});
  return llvm::Make_64(words[1], words[0]);
}

APSInt integerOf(Type type, uint64_t bits) {
  unsigned width = type.getIntOrFloatBitWidth();
  return APSInt(APInt(width, bits), width <= 8);
}

template <typename T> bool compare(MapKind kind, const T &a, const T &b) {
  if (kind == Lt || kind == Le)
    return a < b || (kind == Le && a == b);
  return (a == b) == (kind == Eq);
}

APSInt integerResult(MapKind kind, const APSInt &a, const APSInt &b) {
  auto count = static_cast<unsigned>(b.getZExtValue() % a.getBitWidth());
  switch (kind) {
  case Add:
    return a + b;
  case Sub:
    return a - b;
  case Mul:
    return a * b;
  case Div:
    return b.isZero() ? b : a / b;
  case Rem:
    return b.isZero() ? b : a % b;
  case Min:
    return std::min(a, b);
  case Max:
    return std::max(a, b);
  case And:
    return a & b;
  case Or:
    return a | b;
  case Xor:
    return a ^ b;
  case Shl:
    return a << count;
  case Shr:
    return a >> count;
  case Neg:
    return -a;
  case Abs:
    return a.isNegative() ? -a : a;
  default:
    return a;
  }
}

APFloat floatResult(MapKind kind, const APFloat &a, const APFloat &b) {
  APFloat zero = APFloat::getZero(a.getSemantics());
  switch (kind) {
  case Add:
    return a + b;
  case Sub:
    return a - b;
  case Mul:
    return a * b;
  case Div:
    return a / b;
  case Rem:
    return APFloat(std::fmod(a.convertToDouble(), b.convertToDouble()));
  // Of two zeros, the result is the second.
  case Min:
    return a.isNaN() || a < b ? a : b;
  case Max:
    return a.isNaN() || a > b ? a : b;
  case Chain:
    return a.isZero() ? zero : a * b;
  case ChainBoth:
    return a.isZero() || b.isZero() ? zero : a * b;
  case ChainDiv:
    return a.isZero() ? zero : a / b;
  case Neg:
    return -a;
  case Abs:
    return llvm::abs(a);
  case Floor:
    return APFloat(std::floor(a.convertToDouble()));
  case Ceil:
    return APFloat(std::ceil(a.convertToDouble()));
  case Round:
    return APFloat(std::nearbyint(a.convertToDouble()));
  default:
    return APFloat(std::sqrt(a.convertToDouble()));
  }
}

uint64_t castResult(Type from, Type to, uint64_t bits) {
  APFloat value(APFloat::IEEEquad());
  if (from.isInteger()) {
    APSInt integer = integerOf(from, bits);
    if (to.isInteger() && !to.isInteger(1))
      return integer.extOrTrunc(to.getIntOrFloatBitWidth()).getZExtValue();
    value.convertFromAPInt(integer, integer.isSigned(), APFloat::rmNearestTiesToEven);
  } else {
    value = decode(from, bits);
  }
  if (to.isInteger(1))
    return !value.isZero();
  if (!to.isInteger())
    return encode(to, value);
  APSInt saturated = integerOf(to, 0);
  bool exact = false;
  value.convertToInteger(saturated, APFloat::rmTowardZero, &exact);
  return saturated.getZExtValue();
}

uint64_t expected(MapKind kind, Type from, Type to, ArrayRef<Column> operands, size_t index) {
  uint64_t a = operands[0][index], b = operands.back()[index];
  if (kind == Select)
    return a ? operands[1][index] : b;
  if (kind == Cast)
    return castResult(from, to, a);
  if (kind == Random)
    return randomBits(a, b);
  if (from.isInteger()) {
    APSInt x = integerOf(from, a), y = integerOf(from, b);
    return ir::isComparison(kind) ? compare(kind, x, y) : integerResult(kind, x, y).getZExtValue();
  }
  APFloat x = decode(from, a), y = decode(from, b);
  return ir::isComparison(kind) ? compare(kind, x, y) : encode(to, floatResult(kind, x, y));
}

/// Values on and next to the ties of each narrower float type, where rounding twice goes wrong.
void addTies(Harness &harness, Type type, Column &values) {
  auto mask = llvm::maskTrailingOnes<uint64_t>(type.getIntOrFloatBitWidth());
  for (int precision : {8, 11, 24})
    for (int i = 0; i < 1000; ++i) {
      uint64_t tie = (harness.random() >> (63 - precision)) | 1 | (uint64_t{1} << precision);
      tie = i % 2 ? tie : -tie;
      uint64_t draw = harness.random();
      int exponent = (i % 4 < 2 ? int(draw % 44) - 26 : int(draw % 266) - 136) - precision;
      uint64_t bits = type.isInteger()
                          ? tie << (draw % (63 - precision))
                          : encode(type, APFloat(std::ldexp(double(int64_t(tie)), exponent)));
      values.insert(values.end(), {(bits - 1) & mask, bits & mask, (bits + 1) & mask});
    }
}

std::vector<Column> chooseOperands(Harness &harness, MapKind kind, Type type) {
  unsigned width = type.getIntOrFloatBitWidth();
  std::vector<Column> operands;
  if (ir::infoOf(kind).arity == 1)
    operands.push_back(edgeValues(type));
  else
    llvm::append_range(operands, edgePairs(type));
  for (Column &operand : operands)
    for (int i = 0; i < 2000; ++i)
      operand.push_back(harness.random() >> (64 - width));

  if (kind == Cast && width == 16)
    llvm::append_range(operands[0], llvm::seq<uint64_t>(1 << 16));
  else if (kind == Cast)
    addTies(harness, type, operands[0]);
  if (kind == Select) {
    Column conditions(operands[0].size());
    std::ranges::generate(conditions, [&] { return harness.random() & 1; });
    operands.insert(operands.begin(), conditions);
  }
  return operands;
}

bool check(Harness &harness, MapKind kind, Type from, Type to) {
  Primitive primitive(harness, kind, from, to);
  std::vector<Column> operands = chooseOperands(harness, kind, from);
  std::optional<Column> results = primitive.run(operands);
  if (!results)
    return false;
  for (auto [index, got] : llvm::enumerate(*results))
    if (uint64_t wanted = expected(kind, from, to, operands, index); !same(to, got, wanted)) {
      primitive.reportWrong(operands, index, got, wanted);
      return false;
    }
  return true;
}

SmallVector<MapKind> exactKindsOf(Type type) {
  SmallVector<MapKind> kinds{Min, Max, Lt, Le, Eq, Ne, Select};
  if (type.isInteger())
    kinds.append({And, Or, Xor});
  if (type.isInteger(1))
    return kinds;
  kinds.append({Add, Sub, Mul, Div, Rem, Neg, Abs, Floor, Ceil, Round});
  if (type.isInteger())
    kinds.append({Shl, Shr});
  else
    kinds.append({Chain, ChainBoth, ChainDiv, Sqrt});
  if (type.isInteger(64))
    kinds.push_back(Random);
  return kinds;
}

} // namespace

bool checkExactPrimitives(Harness &harness) {
  mlir::Builder &types = harness.types;
  Type boolean = types.getI1Type();
  const Type elements[] = {boolean,
                           types.getIntegerType(8, false),
                           types.getI32Type(),
                           types.getI64Type(),
                           types.getF16Type(),
                           types.getBF16Type(),
                           types.getF32Type(),
                           types.getF64Type()};
  SmallVector<bool> passed;
  for (Type from : elements) {
    for (MapKind kind : exactKindsOf(from))
      passed.push_back(check(harness, kind, from, ir::isComparison(kind) ? boolean : from));
    for (Type to : elements)
      passed.push_back(check(harness, Cast, from, to));
  }
  llvm::outs() << llvm::count(passed, true) << " of " << passed.size()
               << " exact primitives are right\n";
  return !llvm::is_contained(passed, false);
}

} // namespace oblea::ulp
