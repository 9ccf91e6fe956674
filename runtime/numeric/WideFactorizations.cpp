// Eigen once more, with AVX2 and FMA, and under another name. A compiler flag would also reach the
// standard library's inline functions, whose copies the linker could then choose for everyone.
#include "runtime/numeric/Matrix.h"

#ifdef __x86_64__
#include <immintrin.h>

// All that Eigen includes must come before the pragma.
#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <climits>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iosfwd>
#include <limits>
#include <new>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#define Eigen WideEigen
#define EIGEN_MAX_ALIGN_BYTES 32
#define EIGEN_MAX_STATIC_ALIGN_BYTES 32
#define EIGEN_VECTORIZE_SSE3
#define EIGEN_VECTORIZE_SSSE3
#define EIGEN_VECTORIZE_SSE4_1
#define EIGEN_VECTORIZE_SSE4_2
#define EIGEN_VECTORIZE_AVX
#define EIGEN_VECTORIZE_AVX2
#define EIGEN_VECTORIZE_FMA
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#include <Eigen/Dense>

#include "runtime/numeric/Factorizations.inc"
#pragma clang attribute pop

const oblea::rt::numeric::Factorizations oblea::rt::numeric::wideFactorizations = all;
#endif
