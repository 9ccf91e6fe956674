#include "runtime/numeric/Fourier.h"

#include "runtime/numeric/FourierPlan.h"

namespace oblea::rt::numeric {
namespace {

/// Reads every `step`-th element from `first` on.
void load(const Matrix &from, double *to, int64_t count, int64_t first = 0, int64_t step = 1) {
  from.withElements([=](auto elements) {
    for (int64_t i = 0; i < count; ++i)
      to[i] = elements.get(first + i * step);
  });
}

/// Fills the two rows of a result with `value(k)`.
template <typename Value> void store(const Matrix &to, Value value) {
  to.withElements([=](auto elements) {
    for (int64_t k = 0; k < to.columns; ++k) {
      Complex point = value(k);
      elements.set(k, point.re);
      elements.set(to.columns + k, point.im);
    }
  });
}

} // namespace

int64_t fourierScratch(int64_t length) {
  return std::max(FourierPlan::scratchFor(length), FourierPlan::scratchFor((length + 1) / 2));
}

ComplexTransform::ComplexTransform(int64_t length) : plan(FourierPlan::find(length)) {}

void ComplexTransform::operator()(Matrices matrices, double *scratch) const {
  Signal x = plan->input(scratch);
  load(matrices[0], x.re, plan->length);
  load(matrices[1], x.im, plan->length);
  x = plan->run(scratch);
  store(matrices[2], [=](int64_t k) { return x[k]; });
}

RealTransform::RealTransform(int64_t length)
    : length(length), plan(FourierPlan::find(length % 2 ? length : length / 2)) {}

void RealTransform::operator()(Matrices matrices, double *scratch) const {
  int64_t points = plan->length;
  Signal x = plan->input(scratch);
  if (points == length) {
    load(matrices[0], x.re, points);
    std::fill_n(x.im, points, 0);
    x = plan->run(scratch);
    x.im[0] = 0;
    return store(matrices[1], [=](int64_t k) { return x[k]; });
  }
  // The even samples are the real parts, and the odd ones the imaginary parts.
  load(matrices[0], x.re, points, 0, 2);
  load(matrices[0], x.im, points, 1, 2);
  x = plan->run(scratch);
  x.set(points, x[0]);
  store(matrices[1], [=, &roots = *plan](int64_t k) {
    Complex here = x[k], mirror = x[points - k].conjugate();
    return (here + mirror + (here - mirror).timesMinusI() * roots.halfRoot(k)) * 0.5;
  });
}

void InverseRealTransform::operator()(Matrices matrices, double *scratch) const {
  int64_t points = plan->length;
  Signal x = plan->input(scratch);
  load(matrices[0], x.re, length / 2 + 1);
  load(matrices[1], x.im, length / 2 + 1);
  x.im[0] = 0;
  // The inverse transform is the conjugate of the transform of the conjugate.
  if (points == length) {
    for (int64_t k = 1; 2 * k < length; ++k) {
      x.set(length - k, x[k]);
      x.im[k] = -x.im[k];
    }
  } else {
    x.im[points] = 0;
    for (int64_t k = 0; 2 * k <= points; ++k) {
      Complex here = x[k].conjugate(), mirror = x[points - k];
      Complex even = here + mirror, odd = (here - mirror).timesMinusI() * plan->halfRoot(k);
      x.set(points - k, (even - odd).conjugate());
      x.set(k, even + odd);
    }
  }
  x = plan->run(scratch);
  matrices[2].withElements([&](auto elements) {
    for (int64_t k = 0; k < points; ++k) {
      elements.set(points == length ? k : 2 * k, x.re[k]);
      if (points != length)
        elements.set(2 * k + 1, -x.im[k]);
    }
  });
}

} // namespace oblea::rt::numeric
