// Measures the math functions against the C library, in a wider type.
#include "test/ulp/Checks.h"
#include "test/ulp/Sweep.h"
#include "llvm/Support/Format.h"

#include <bit>
#include <numbers>

namespace oblea::ulp {
namespace {

using ir::MapKind;

constexpr int sampleSize = 1 << 16;

double boundOf(MapKind kind, Type type) {
  // Half types round a float32 result that is itself within 4 ulp.
  if (type.getIntOrFloatBitWidth() == 16)
    return 0.501;
  if (kind == MapKind::Lgamma || kind == MapKind::Digamma)
    return type.isF64() ? 8 : 4;
  return kind == MapKind::Exp || kind == MapKind::Log ? 2 : 4;
}

bool isBinary(MapKind kind) { return ir::infoOf(kind).arity == 2; }

/// Where a result is a difference of two terms, its error is measured in ulp of the larger.
long double largestTerm(MapKind kind, double x) {
  bool isReflected = x < 0 && (kind == MapKind::Lgamma || kind == MapKind::Digamma);
  return isReflected ? std::max(std::abs(reference<double>(kind, 1 - x, 0)), 1.0) : 0;
}

double valueOf(Type type, uint64_t bits) {
  if (type.isF32())
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return decode(type, bits).convertToDouble();
}

/// Draws inputs for one function.
class Sampler {
public:
  Sampler(Harness &harness, Type type) : random(harness.random), type(type) {}

  /// Any bits; ordinary sizes; up to overflow; near 1 and -1; large; near multiples of pi / 2.
  uint64_t unary() {
    switch (random() % 6) {
    case 0:
      return random() >> (64 - type.getIntOrFloatBitWidth());
    case 1:
      return bitsOf(symmetric() * std::exp2(symmetric() * 4));
    case 2:
      return bitsOf(symmetric() * logOfRange());
    case 3:
      return bitsOf((random() % 2 ? 1 : -1) + symmetric() * std::exp2(symmetric() * 12 - 12));
    case 4:
      return bitsOf(symmetric() * std::exp2(symmetric() * 24 + 24));
    default:
      return bitsOf(std::round(std::exp2(symmetric() * 12 + 12)) * std::numbers::pi / 2);
    }
  }

  /// Near a multiple of pi / 2 by far more than chance, at any size. The convergents of the
  /// continued fraction of `2^exponent / (pi / 2)` give the significands that come closest.
  uint64_t nearRightAngles() {
    int precision = type.isF64() ? 53 : 24;
    int exponent = static_cast<int>(random() % (type.isF64() ? 1024 : 128)) - precision + 1;
    auto distance = [&](uint64_t significand) {
      long double angle = std::ldexp(static_cast<long double>(significand), exponent);
      return std::asin(std::min(std::abs(std::sin(angle)), std::abs(std::cos(angle))));
    };
    uint64_t limit = uint64_t{1} << precision, older = 0, best = 1;
    for (long double before = std::numbers::pi / 2, now = distance(best);;) {
      // The bias keeps a quotient that is nearly whole from being rounded up.
      long double steps = std::max(1.0L, std::floor(before / now * (1 - 0x1p-50L)));
      if (steps * best + older >= limit)
        return bitsOf(std::ldexp(static_cast<double>(best), exponent));
      older = std::exchange(best, static_cast<uint64_t>(steps) * best + older);
      before = std::exchange(now, distance(best));
    }
  }

  /// Mostly such that the power is neither 0 nor infinite, and whole for half of those.
  uint64_t exponentFor(uint64_t base) {
    if (random() % 4 == 0)
      return unary();
    double exponent = symmetric() * logOfRange() / std::log(std::abs(valueOf(type, base)));
    return bitsOf(random() % 2 ? std::round(exponent) : exponent);
  }

private:
  /// Uniform in [-1, 1).
  double symmetric() { return static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63; }
  double logOfRange() const { return type.isF64() ? 750 : 106; }
  uint64_t bitsOf(double value) const {
    return type.isF32() ? std::bit_cast<uint32_t>(static_cast<float>(value))
                        : encode(type, llvm::APFloat(value));
  }

  std::mt19937_64 &random;
  Type type;
};

std::array<Column, 2> sample(Harness &harness, MapKind kind, Type type) {
  std::array<Column, 2> operands =
      isBinary(kind) ? edgePairs(type) : std::array<Column, 2>{edgeValues(type)};
  Sampler sampler(harness, type);
  bool everyValue = !isBinary(kind) && type.getIntOrFloatBitWidth() == 16;
  for (uint64_t i = 0; i < sampleSize; ++i) {
    operands[0].push_back(everyValue ? i : sampler.unary());
    if (isBinary(kind))
      operands[1].push_back(kind == MapKind::Pow ? sampler.exponentFor(operands[0].back())
                                                 : sampler.unary());
  }
  if (llvm::is_contained({MapKind::Sin, MapKind::Cos, MapKind::Tan}, kind) && !everyValue)
    for (int i = 0; i < sampleSize / 32; ++i)
      operands[0].push_back(sampler.nearRightAngles());
  operands[1].resize(operands[0].size());
  return operands;
}

int roundsOf(MapKind kind, Type type, int scale, bool all) {
  if (type.getIntOrFloatBitWidth() == 16)
    return 1;
  if (!all)
    return scale * (type.isF32() ? 4 : 1);
  return scale * (isBinary(kind) && type.isF32() ? 1024 : 32);
}

/// The powers of `root^2` in steps of one half, and their reciprocals, as far as they are exact.
void addExactPowers(Type type, double root, std::array<Column, 3> &cases) {
  auto holds = [&](long double value) {
    return std::isfinite(static_cast<double>(value)) &&
           valueOf(type, encode(type, llvm::APFloat(static_cast<double>(value)))) == value;
  };
  auto add = [&](double x, double y, long double result) {
    if (holds(x) && holds(y) && holds(result))
      for (auto [column, value] : llvm::zip(cases, std::array{x, y, static_cast<double>(result)}))
        column.push_back(encode(type, llvm::APFloat(value)));
  };
  int unused = 0;
  bool hasReciprocal = std::frexp(root, &unused) == 0.5;
  long double power = root;
  for (int n = 1; holds(power); ++n) {
    add(root, n, power);
    add(-root, n, n % 2 ? -power : power);
    add(root * root, n / 2.0, power);
    if (hasReciprocal)
      add(root, -n, 1 / power);
    // A root has at most 10 significant bits, so `long double` holds the product.
    power *= root;
  }
}

/// The results that the type can hold must be exact.
bool checkExactCases(const Primitive &primitive, MapKind kind, Type type) {
  std::array<Column, 3> cases;
  if (kind == MapKind::Pow) {
    for (int whole = 2; whole <= 1000; ++whole)
      for (double scale : {1.0, 0x1p-3, 0x1p-20, 0x1p17})
        if (whole * scale != 1)
          addExactPowers(type, whole * scale, cases);
  } else if (kind == MapKind::Exp2 || kind == MapKind::Log2) {
    for (int n = type.isF16()    ? -24
                 : type.isBF16() ? -133
                                 : -149;
         n < (type.isF16() ? 16 : 128); ++n) {
      cases[kind == MapKind::Exp2 ? 0 : 2].push_back(encode(type, llvm::APFloat(double(n))));
      cases[kind == MapKind::Exp2 ? 2 : 0].push_back(encode(type, llvm::APFloat(std::exp2(n))));
    }
  } else if (kind == MapKind::Log10) {
    for (int n = 0; n <= (type.isF64() ? 22 : type.isF32() ? 10 : 3); ++n) {
      cases[0].push_back(encode(type, llvm::APFloat(std::pow(10.0, n))));
      cases[2].push_back(encode(type, llvm::APFloat(double(n))));
    }
  }
  std::optional<Column> results = cases[0].empty() ? Column() : primitive.run(cases);
  if (!results)
    return false;
  for (auto [index, got, wanted] : llvm::enumerate(*results, cases[2]))
    if (got != wanted) {
      primitive.reportWrong(cases, index, got, wanted);
      return false;
    }
  return true;
}

bool check(Harness &harness, MapKind kind, Type type, int scale, bool all) {
  Primitive primitive(harness, kind, type, type);
  if (!checkExactCases(primitive, kind, type))
    return false;
  Worst worst(type);
  for (int round = 0; round < roundsOf(kind, type, scale, all); ++round) {
    std::array<Column, 2> operands = sample(harness, kind, type);
    std::optional<Column> results = primitive.run(operands);
    if (!results)
      return false;
    for (auto [first, second, result] : llvm::zip(operands[0], operands[1], *results)) {
      // The language has no signalling NaNs, to which the C library gives other powers.
      auto quiet = [](double value) { return std::isnan(value) ? std::nan("") : value; };
      double x = quiet(valueOf(type, first)), y = quiet(valueOf(type, second));
      worst.observe(x, y, valueOf(type, result),
                    type.isF64() ? reference<long double>(kind, x, y) : reference(kind, x, y),
                    largestTerm(kind, x));
    }
  }
  // The sweep needs a reference that is quick and has one operand.
  if (all && type.isF32() &&
      !llvm::is_contained(
          {MapKind::Atan2, MapKind::Hypot, MapKind::Erfinv, MapKind::Lgamma, MapKind::Digamma},
          kind)) {
    sweep(primitive, kind, 3, worst);
    if (kind == MapKind::Pow)
      sweep(primitive, kind, -0.75, worst);
  }

  bool passed = worst.ulps <= boundOf(kind, type);
  llvm::outs() << llvm::format("%-15s %s %6.3f ulp (bound %g) over %" PRIu64 " inputs, worst at %a",
                               primitive.name().c_str(), passed ? "ok  " : "FAIL", worst.ulps,
                               boundOf(kind, type), worst.count, worst.at[0]);
  if (isBinary(kind))
    llvm::outs() << llvm::format(", %a", worst.at[1]);
  (llvm::outs() << "\n").flush();
  return passed;
}

} // namespace

bool checkAccuracy(Harness &harness, MapKind kind, int scale, bool all) {
  mlir::Builder &types = harness.types;
  if (kind == MapKind::Exp2)
    return check(harness, kind, types.getF32Type(), scale, all);
  bool passed = true;
  for (Type type :
       {types.getF32Type(), types.getF64Type(), types.getF16Type(), types.getBF16Type()})
    passed &= check(harness, kind, type, scale, all);
  return passed;
}

} // namespace oblea::ulp
