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
  return kind == MapKind::Exp || kind == MapKind::Log ? 2 : 4;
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

  /// Any bits; ordinary sizes; up to overflow; near 1 and -1; near multiples of pi / 2.
  uint64_t unary() {
    switch (random() % 5) {
    case 0:
      return random() >> (64 - type.getIntOrFloatBitWidth());
    case 1:
      return bitsOf(symmetric() * std::exp2(symmetric() * 4));
    case 2:
      return bitsOf(symmetric() * logOfRange());
    case 3:
      return bitsOf((random() % 2 ? 1 : -1) + symmetric() * std::exp2(symmetric() * 12 - 12));
    default:
      return bitsOf(std::round(std::exp2(symmetric() * 12 + 12)) * std::numbers::pi / 2);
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
  bool isBinary = kind == MapKind::Pow;
  std::array<Column, 2> operands =
      isBinary ? edgePairs(type) : std::array<Column, 2>{edgeValues(type)};
  Sampler sampler(harness, type);
  bool everyValue = !isBinary && type.getIntOrFloatBitWidth() == 16;
  for (uint64_t i = 0; i < sampleSize; ++i) {
    operands[0].push_back(everyValue ? i : sampler.unary());
    if (isBinary)
      operands[1].push_back(sampler.exponentFor(operands[0].back()));
  }
  operands[1].resize(operands[0].size());
  return operands;
}

int roundsOf(MapKind kind, Type type, bool all) {
  if (type.getIntOrFloatBitWidth() == 16)
    return 1;
  if (!all)
    return type.isF32() ? 4 : 1;
  return kind == MapKind::Pow && type.isF32() ? 1024 : 32;
}

bool check(Harness &harness, MapKind kind, Type type, bool all) {
  Primitive primitive(harness, kind, type, type);
  Worst worst(type);
  for (int round = 0; round < roundsOf(kind, type, all); ++round) {
    std::array<Column, 2> operands = sample(harness, kind, type);
    std::optional<Column> results = primitive.run(operands);
    if (!results)
      return false;
    for (auto [first, second, result] : llvm::zip(operands[0], operands[1], *results)) {
      // The language has no signalling NaNs, to which the C library gives other powers.
      auto quiet = [](double value) { return std::isnan(value) ? std::nan("") : value; };
      double x = quiet(valueOf(type, first)), y = quiet(valueOf(type, second));
      worst.observe(x, y, valueOf(type, result),
                    type.isF64() ? reference<long double>(kind, x, y) : reference(kind, x, y));
    }
  }
  if (all && type.isF32()) {
    sweep(primitive, kind, 3, worst);
    if (kind == MapKind::Pow)
      sweep(primitive, kind, -0.75, worst);
  }

  bool passed = worst.ulps <= boundOf(kind, type);
  llvm::outs() << llvm::format("%-15s %s %6.3f ulp (bound %g) over %" PRIu64 " inputs, worst at %a",
                               primitive.name().c_str(), passed ? "ok  " : "FAIL", worst.ulps,
                               boundOf(kind, type), worst.count, worst.at[0]);
  if (kind == MapKind::Pow)
    llvm::outs() << llvm::format(", %a", worst.at[1]);
  (llvm::outs() << "\n").flush();
  return passed;
}

} // namespace

bool checkAccuracy(Harness &harness, MapKind kind, bool all) {
  mlir::Builder &types = harness.types;
  bool passed = true;
  for (Type type :
       {types.getF32Type(), types.getF64Type(), types.getF16Type(), types.getBF16Type()})
    passed &= check(harness, kind, type, all);
  return passed;
}

} // namespace oblea::ulp
