#include "runtime/numeric/FourierPlan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#ifdef __x86_64__
#define OBLEA_WIDE_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define OBLEA_WIDE_CLONES
#endif

namespace oblea::rt::numeric {
namespace {

/// exp(-2 pi i k / n), from an angle of at most pi / 4, so that the axes are exact.
Complex root(int64_t k, int64_t n) {
  int64_t quarters = (8 * k + n) / (2 * n);
  double angle =
      static_cast<double>(4 * k - quarters * n) / static_cast<double>(n) * (std::numbers::pi / 2);
  Complex turned{std::cos(angle), -std::sin(angle)};
  for (int64_t i = 0; i < quarters % 4; ++i)
    turned = turned.timesMinusI();
  return turned;
}

/// The least length from `n` on whose prime factors are 2, 3 and 5.
int64_t smoothFrom(int64_t n) {
  int64_t best = INT64_MAX;
  for (int64_t fives = 1; fives < 2 * n; fives *= 5)
    for (int64_t odd = fives; odd < 2 * n; odd *= 3) {
      int64_t length = odd;
      while (length < n)
        length *= 2;
      best = std::min(best, length);
    }
  return best;
}

int64_t paddedLength(int64_t n) { return smoothFrom(n) == n ? n : smoothFrom(2 * n - 1); }

[[gnu::always_inline]] inline void butterfly(std::array<Complex, 2> &x) {
  x = {x[0] + x[1], x[0] - x[1]};
}

[[gnu::always_inline]] inline void butterfly(std::array<Complex, 3> &x) {
  Complex sum = x[1] + x[2];
  Complex middle = x[0] - sum * 0.5;
  Complex side = (x[1] - x[2]).timesMinusI() * (std::numbers::sqrt3 / 2);
  x = {x[0] + sum, middle + side, middle - side};
}

[[gnu::always_inline]] inline void butterfly(std::array<Complex, 4> &x) {
  Complex even = x[0] + x[2], odd = x[1] + x[3];
  Complex middle = x[0] - x[2], side = (x[1] - x[3]).timesMinusI();
  x = {even + odd, middle + side, even - odd, middle - side};
}

[[gnu::always_inline]] inline void butterfly(std::array<Complex, 5> &x) {
  // The cosines and sines of one and two fifths of a turn.
  constexpr double c1 = (std::numbers::phi - 1) / 2, c2 = -std::numbers::phi / 2;
  constexpr double s1 = 0.9510565162951535, s2 = 0.5877852522924731;
  Complex outer = x[1] + x[4], inner = x[2] + x[3];
  Complex far = (x[1] - x[4]).timesMinusI(), near = (x[2] - x[3]).timesMinusI();
  Complex first = x[0] + outer * c1 + inner * c2, second = x[0] + outer * c2 + inner * c1;
  Complex firstSide = far * s1 + near * s2, secondSide = far * s2 - near * s1;
  x = {x[0] + outer + inner, first + firstSide, second + secondSide, second - secondSide,
       first - firstSide};
}

/// Splits each of `stride` interleaved transforms into `Radix` of `count` points.
template <int Radix>
[[gnu::always_inline]] inline void split(Signal from, Signal to, const double *twiddles,
                                         int64_t count, int64_t stride) {
  auto one = [&](int64_t p, int64_t q, int64_t pitch) __attribute__((always_inline)) {
    std::array<Complex, Radix> x;
#pragma clang loop unroll(full)
    for (int64_t k = 0; k < Radix; ++k)
      x[k] = from[q + pitch * (p + k * count)];
    butterfly(x);
    to.set(q + pitch * Radix * p, x[0]);
#pragma clang loop unroll(full)
    for (int64_t k = 1; k < Radix; ++k)
      to.set(q + pitch * (Radix * p + k),
             x[k] * Complex{twiddles[(2 * k - 2) * count + p], twiddles[(2 * k - 1) * count + p]});
  };
  if (stride == 1) {
#pragma clang loop vectorize(assume_safety)
    for (int64_t p = 0; p < count; ++p)
      one(p, 0, 1);
    return;
  }
  for (int64_t p = 0; p < count; ++p) {
#pragma clang loop vectorize(assume_safety) vectorize_width(4) interleave_count(1)
    for (int64_t q = 0; q < stride; ++q)
      one(p, q, stride);
  }
}

OBLEA_WIDE_CLONES void runPass(int radix, Signal from, Signal to, const double *twiddles,
                               int64_t count, int64_t stride) {
  if (radix == 4)
    split<4>(from, to, twiddles, count, stride);
  else if (radix == 2)
    split<2>(from, to, twiddles, count, stride);
  else if (radix == 3)
    split<3>(from, to, twiddles, count, stride);
  else
    split<5>(from, to, twiddles, count, stride);
}

} // namespace

std::shared_ptr<const FourierPlan> FourierPlan::find(int64_t length) {
  // Each thread has its own, so that there is no lock for a fork to find taken.
  thread_local std::array<std::shared_ptr<const FourierPlan>, 8> recent;
  auto *found = std::ranges::find_if(
      recent, [&](const auto &plan) { return plan && plan->length == length; });
  if (found == recent.end())
    *--found = std::make_shared<FourierPlan>(length);
  std::rotate(recent.begin(), found, found + 1);
  return recent.front();
}

// The excess keeps the four arrays of a power of two out of each other's cache sets.
int64_t FourierPlan::pitchOf(int64_t length) { return (paddedLength(length) + 7) / 8 * 8 + 72; }

FourierPlan::FourierPlan(int64_t length)
    : length(length), padded(paddedLength(length)), pitch(pitchOf(length)) {
  int64_t left = padded;
  for (int radix : {4, 2, 3, 5})
    for (; left % radix == 0; left /= radix) {
      int64_t count = left / radix;
      std::vector<double> twiddles(2 * count * (radix - 1));
      for (int64_t k = 1; k < radix; ++k)
        for (int64_t p = 0; p < count; ++p)
          Signal{&twiddles[(2 * k - 2) * count], &twiddles[(2 * k - 1) * count]}.set(
              p, root(k * p, left));
      passes.push_back({radix, std::move(twiddles)});
    }
  for (int64_t k = 0; k <= length; ++k)
    halfRoots.push_back(root(k, 2 * length));
  if (padded == length)
    return;
  std::vector<double> memory(4 * pitch);
  Signal kernel = input(memory.data());
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
    chirp.push_back(root(square, 2 * length));
    kernel.set(k, chirp.back().conjugate());
    kernel.set((padded - k) % padded, chirp.back().conjugate());
  }
  Signal spectrum = runPasses(kernel, input(memory.data() + 2 * pitch)).first;
  for (int64_t k = 0; k < padded; ++k)
    chirpSpectrum.push_back(spectrum[k] * (1 / static_cast<double>(padded)));
}

std::pair<Signal, Signal> FourierPlan::runPasses(Signal from, Signal to) const {
  int64_t stride = 1;
  for (const Pass &pass : passes) {
    runPass(pass.radix, from, to, pass.twiddles.data(), padded / stride / pass.radix, stride);
    stride *= pass.radix;
    std::swap(from, to);
  }
  return {from, to};
}

Signal FourierPlan::run(double *scratch) const {
  Signal x = input(scratch), other = input(scratch + 2 * pitch);
  if (padded == length)
    return runPasses(x, other).first;
  for (int64_t k = 0; k < length; ++k)
    x.set(k, x[k] * chirp[k]);
  for (int64_t k = length; k < padded; ++k)
    x.set(k, {0, 0});
  std::tie(x, other) = runPasses(x, other);
  // The inverse transform is the conjugate of the transform of the conjugate.
  for (int64_t k = 0; k < padded; ++k)
    x.set(k, (x[k] * chirpSpectrum[k]).conjugate());
  x = runPasses(x, other).first;
  for (int64_t k = 0; k < length; ++k)
    x.set(k, x[k].conjugate() * chirp[k]);
  return x;
}

} // namespace oblea::rt::numeric
