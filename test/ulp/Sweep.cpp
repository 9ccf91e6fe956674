#include "test/ulp/Sweep.h"

#include <bit>

namespace oblea::ulp {
namespace {

using ir::MapKind;

/// Inputs go in blocks of consecutive floats, which share their sign and exponent.
constexpr int blockSize = 4096;
using Floats = std::array<float, blockSize>;
using Doubles = std::array<double, blockSize>;

/// Fills in true results for a block. Calling the C library 2^32 times would take minutes.
class BlockReference {
public:
  BlockReference(MapKind kind, double y) : kind(kind), y(y) {}

  void fill(const Floats &inputs, Doubles &wanted) {
    if (std::isfinite(inputs.front())) {
      bool periodic = kind == MapKind::Sin || kind == MapKind::Cos;
      if (periodic && std::abs(inputs.front()) >= 0x1p-10)
        return addAngles(inputs, wanted);
      if (interpolate(inputs, wanted))
        return;
    }
    for (int i = 0; i < blockSize; ++i)
      wanted[i] = at(inputs[i]);
  }

private:
  double at(double x) const { return reference(kind, x, y); }

  /// Where a monotonic function is constant over the block, or as straight as float64 can tell.
  bool interpolate(const Floats &inputs, Doubles &wanted) const {
    double first = at(inputs.front()), last = at(inputs.back());
    // Negative bases have powers for every input of the block, or for none.
    if (first == last || (std::isnan(first) && std::isnan(last))) {
      wanted.fill(first);
      return true;
    }
    double step = (last - first) / (blockSize - 1);
    constexpr int middle = blockSize / 2;
    if (std::abs(inputs.front()) > 0x1p-10 ||
        !(std::abs(first + step * middle - at(inputs[middle])) < 0x1p-44 * std::abs(first)))
      return false;
    for (int i = 0; i < blockSize; ++i)
      wanted[i] = first + step * i;
    return true;
  }

  /// f(a + d) = f(a) cos(d) + f'(a) sin(d), where the offsets d depend on the exponent alone.
  void addAngles(const Floats &inputs, Doubles &wanted) {
    double start = inputs.front();
    if (double step = inputs[1] - start; std::exchange(spacing, step) != step)
      for (int i = 0; i < blockSize; ++i) {
        cosines[i] = std::cos(i * step);
        sines[i] = std::sin(i * step);
      }
    double value = at(start), slope = kind == MapKind::Sin ? std::cos(start) : -std::sin(start);
    for (int i = 0; i < blockSize; ++i) {
      double sum = value * cosines[i] + slope * sines[i];
      wanted[i] = std::abs(sum) > 0x1p-12 ? sum : at(inputs[i]);
    }
  }

  MapKind kind;
  double y;
  double spacing = 0;
  Doubles cosines{}, sines{};
};

/// A quick test that passes only results that cannot raise the worst error.
bool isHarmless(float got, double wanted, double ulps) {
  double binade = std::bit_cast<double>(std::bit_cast<uint64_t>(wanted) & (uint64_t{0x7ff} << 52));
  double allowed = ulps * 0x1p-23 * std::max(binade, 0x1p-126);
  if (std::signbit(got) != std::signbit(wanted) || wanted == 0 || std::isnan(wanted))
    return std::isnan(got)
               ? std::isnan(wanted)
               : std::bit_cast<uint64_t>(double{got}) == std::bit_cast<uint64_t>(wanted);
  return binade >= 0x1p128 ? std::isinf(got) : std::abs(got - wanted) <= allowed;
}

} // namespace

void sweep(const Primitive &primitive, MapKind kind, float y, Worst &worst) {
  Floats inputs, seconds, results;
  Doubles wanted;
  seconds.fill(y);
  const void *operands[] = {inputs.data(), seconds.data()};
  BlockReference blocks(kind, y);
  constexpr uint64_t total = uint64_t{1} << 32;
  uint64_t before = worst.count;
  for (uint64_t start = 0; start < total; start += blockSize) {
    for (uint32_t i = 0; i < blockSize; ++i)
      inputs[i] = std::bit_cast<float>(static_cast<uint32_t>(start) + i);
    primitive.runVectors(results.data(), operands, blockSize);
    blocks.fill(inputs, wanted);
    for (int i = 0; i < blockSize; ++i)
      if (!isHarmless(results[i], wanted[i], worst.ulps))
        worst.observe(inputs[i], y, results[i], reference<double>(kind, inputs[i], y));
  }
  worst.count = before + total;
}

} // namespace oblea::ulp
