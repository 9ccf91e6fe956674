// What the routines of Routines.h are given.
#pragma once

#include "runtime/system/Unaligned.h"

#include <cstdint>
#include <span>

namespace oblea::rt::numeric {

/// A row-major matrix of float32 or float64, at any address.
struct Matrix {
  char *data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  bool isSingle = false;
  /// From one row to the next. Only the right-hand sides of a solver may be some columns of more.
  int64_t pitch = columns;

  /// Calls `visit` with an object that gets and sets the elements.
  template <typename Visit> void withElements(Visit visit) const {
    if (isSingle)
      visit(Elements<float>{data});
    else
      visit(Elements<double>{data});
  }

private:
  template <typename T> struct Elements {
    char *data;
    double get(int64_t i) const { return reinterpret_cast<Unaligned<T> *>(data)[i]; }
    void set(int64_t i, double value) const {
      reinterpret_cast<Unaligned<T> *>(data)[i] = static_cast<T>(value);
    }
  };
};

/// The operands, and then the result.
using Matrices = std::span<const Matrix>;
using Work = void (*)(Matrices);

struct Factorizations {
  Work cholesky, lu, luSolve, luSolveTransposed, solveLower, solveUpper, qr, eigh, eig, svd;
};

/// One source, compiled for two instruction sets. The second is for x86-64 with AVX2 and FMA.
extern const Factorizations plainFactorizations;
extern const Factorizations wideFactorizations;

} // namespace oblea::rt::numeric
