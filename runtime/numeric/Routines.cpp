#include "runtime/numeric/Routines.h"

#include "runtime/numeric/Fourier.h"
#include "runtime/numeric/Matrix.h"
#include "runtime/numeric/SmallSystems.h"
#include "runtime/plan/Steps.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {
namespace {

using numeric::Factorizations;
using numeric::Matrices;
using numeric::Matrix;

constexpr int64_t elementsPerTask = 2048;

/// Of one matrix of each buffer.
int64_t elementsOf(const RoutineStep &step) {
  int64_t count = 0;
  for (size_t i = 0; i < step.extents.size(); i += 2)
    count += step.extents[i] * step.extents[i + 1];
  return count;
}

int64_t matricesPerTask(const RoutineStep &step) {
  return divideUp(elementsPerTask, elementsOf(step));
}

/// A large solver's right-hand sides are independent work. Their number alone decides the pieces.
int64_t piecesOf(const RoutineStep &step) {
  constexpr int64_t smallestOrder = 64;
  constexpr int64_t widestPiece = 128;
  bool isLargeSolver = step.extents.size() == 6 && step.extents[0] >= smallestOrder;
  return isLargeSolver ? divideUp(step.extents.back(), widestPiece) : 1;
}

int64_t tasksOf(const RoutineStep &step) {
  return divideUp(step.outer, matricesPerTask(step)) * piecesOf(step);
}

int workersOf(const RoutineStep &step, int threads) {
  return static_cast<int>(std::min<int64_t>(threads, tasksOf(step)));
}

/// Calls `work` with the matrices of each item of the stack, and with the worker's number.
template <typename Work>
void forEachItem(const RoutineStep &step, const StepContext &context, Work work) {
  int64_t share = matricesPerTask(step);
  size_t count = step.extents.size() / 2;
  int64_t pieces = piecesOf(step);
  int64_t size = byteSize(step.type);
  parallelFor(tasksOf(step), workersOf(step, context.threads), [&](int64_t task, int worker) {
    int64_t first = task / pieces * share;
    // The first pieces of an inverse cost most, so each is followed by one of the last.
    int64_t piece = task % pieces % 2 == 0 ? task % pieces / 2 : pieces - 1 - task % pieces / 2;
    std::array<Matrix, 3> matrices;
    for (size_t i = 0; i < count; ++i) {
      int64_t rows = step.extents[2 * i], columns = step.extents[2 * i + 1];
      int64_t begin = i == 0 ? 0 : columns * piece / pieces;
      int64_t end = i == 0 ? columns : columns * (piece + 1) / pieces;
      matrices[i] = {context.buffers[i] + (first * rows * columns + begin) * size, rows,
                     end - begin, step.type == DType::Float32, columns};
    }
    for (int64_t item = first; item < std::min(step.outer, first + share); ++item) {
      work(Matrices(matrices.data(), count), worker);
      for (Matrix &matrix : matrices)
        matrix.data += matrix.rows * matrix.pitch * size;
    }
  });
}

const Factorizations &factorizations() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return numeric::wideFactorizations;
#endif
  return numeric::plainFactorizations;
}

/// Eigen allocates for itself. The scratch memory is never touched, and only has a call that needs
/// too much refused before it starts.
template <numeric::Work Factorizations::*Member>
constexpr Routine factorization(std::string_view name) {
  return {
      .name = name,
      .scratchBytes = [](const RoutineStep &step,
                         int threads) { return workersOf(step, threads) * elementsOf(step) * 16; },
      .run =
          [](const RoutineStep &step, const StepContext &context) {
            const Factorizations *small = numeric::smallFactorizations(step.extents[0]);
            numeric::Work work =
                small && small->*Member ? small->*Member : factorizations().*Member;
            forEachItem(step, context, [&](Matrices matrices, int) { work(matrices); });
          },
      .staysOnCpu = true};
}

/// The longer of the operand and the result.
int64_t lengthOf(const RoutineStep &step) { return std::max(step.extents[1], step.extents.back()); }

template <typename Transform> constexpr Routine transform(std::string_view name) {
  return {.name = name,
          .scratchBytes =
              [](const RoutineStep &step, int threads) {
                return workersOf(step, threads) * numeric::fourierScratch(lengthOf(step)) * 8;
              },
          .run =
              [](const RoutineStep &step, const StepContext &context) {
                Transform work(lengthOf(step));
                int64_t share = numeric::fourierScratch(lengthOf(step));
                forEachItem(step, context, [&](Matrices matrices, int worker) {
                  work(matrices, reinterpret_cast<double *>(context.scratch) + worker * share);
                });
              },
          .staysOnCpu = true};
}

constexpr Routine routines[] = {
    factorization<&Factorizations::cholesky>("cholesky"),
    factorization<&Factorizations::lu>("lu"),
    factorization<&Factorizations::luSolve>("luSolve"),
    factorization<&Factorizations::luSolveTransposed>("luSolveTransposed"),
    factorization<&Factorizations::solveLower>("solveLower"),
    factorization<&Factorizations::solveUpper>("solveUpper"),
    factorization<&Factorizations::qr>("qr"),
    factorization<&Factorizations::eigh>("eigh"),
    factorization<&Factorizations::eig>("eig"),
    factorization<&Factorizations::svd>("svd"),
    transform<numeric::ComplexTransform>("fft"),
    transform<numeric::RealTransform>("rfft"),
    transform<numeric::InverseRealTransform>("irfft"),
    {"attend"},
    {"attendCausal"},
    {"attendBack"},
    {"attendBackCausal"},
};

} // namespace

const Routine *findMatrixRoutine(std::string_view name) {
  const Routine *found = std::ranges::find(routines, name, &Routine::name);
  return found == std::end(routines) ? nullptr : found;
}

} // namespace oblea::rt
