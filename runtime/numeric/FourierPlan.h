// A complex transform of one length: Stockham's passes where its prime factors are 2, 3 and 5, and
// otherwise Bluestein's convolution, at such a length.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace oblea::rt::numeric {

struct Complex {
  double re, im;

  Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  Complex operator*(double factor) const { return {re * factor, im * factor}; }
  Complex operator*(Complex other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  Complex conjugate() const { return {re, -im}; }
  Complex timesMinusI() const { return {im, -re}; }
};

/// Complex numbers with their parts apart, which lets loops over them vectorize.
struct Signal {
  double *re, *im;

  Complex operator[](int64_t i) const { return {re[i], im[i]}; }
  void set(int64_t i, Complex value) const {
    re[i] = value.re;
    im[i] = value.im;
  }
};

class FourierPlan {
public:
  /// A few recent plans are kept.
  static std::shared_ptr<const FourierPlan> find(int64_t length);
  explicit FourierPlan(int64_t length);

  /// How many float64s `run` needs.
  static int64_t scratchFor(int64_t length) { return 4 * pitchOf(length); }
  /// Where in that memory the input goes.
  Signal input(double *scratch) const { return {scratch, scratch + pitch}; }
  /// Gives where the result is.
  Signal run(double *scratch) const;
  /// exp(-pi i k / length), for k up to the length.
  Complex halfRoot(int64_t k) const { return halfRoots[k]; }

  const int64_t length;

private:
  struct Pass {
    int radix;
    std::vector<double> twiddles;
  };

  static int64_t pitchOf(int64_t length);
  /// Transforms `from`. It overwrites both, and gives the one with the result first.
  std::pair<Signal, Signal> runPasses(Signal from, Signal to) const;

  int64_t padded;
  int64_t pitch;
  std::vector<Pass> passes;
  std::vector<Complex> halfRoots, chirp, chirpSpectrum;
};

} // namespace oblea::rt::numeric
