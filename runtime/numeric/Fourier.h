// The Fourier transforms of Routines.h. Each takes its length, and then `fourierScratch` float64s
// of memory for each call. No product is fused, so all processors give the same bits.
#pragma once

#include "runtime/numeric/Matrix.h"

#include <memory>

namespace oblea::rt::numeric {

class FourierPlan;

int64_t fourierScratch(int64_t length);

class ComplexTransform {
public:
  explicit ComplexTransform(int64_t length);
  void operator()(Matrices matrices, double *scratch) const;

private:
  std::shared_ptr<const FourierPlan> plan;
};

/// An even length takes a complex transform of half as many points.
class RealTransform {
public:
  explicit RealTransform(int64_t length);
  void operator()(Matrices matrices, double *scratch) const;

protected:
  int64_t length;
  std::shared_ptr<const FourierPlan> plan;
};

/// The imaginary parts at frequency 0, and at half an even length, are ignored.
class InverseRealTransform : RealTransform {
public:
  using RealTransform::RealTransform;
  void operator()(Matrices matrices, double *scratch) const;
};

} // namespace oblea::rt::numeric
