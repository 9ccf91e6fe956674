// The routines of a CPU, and those of them that concatenate, sum along and update.
#include "runtime/numeric/Routines.h"
#include "runtime/plan/Runs.h"
#include "runtime/plan/Scatters.h"
#include "runtime/plan/Sort.h"
#include "runtime/plan/Steps.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/system/Unaligned.h"
#include "runtime/tensor/Tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace oblea::rt {
namespace {

/// Sums are kept in float64 or, so that they wrap, in uint64.
template <typename T> using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

/// A sum that carries its rounding error along, for float64, which has no wider type.
template <typename T> struct RunningSum {
  Wide<T> sum;
  Wide<T> lost;

  void add(T value) {
    Wide<T> next = sum + static_cast<Wide<T>>(value);
    if constexpr (std::is_same_v<T, double>)
      if (std::isfinite(next))
        lost += std::abs(sum) >= std::abs(value) ? (sum - next) + value : (value - next) + sum;
    sum = next;
  }
  T get() const { return static_cast<T>(sum + lost); }
};

/// Routines only move data, so a second thread pays from about this many bytes.
constexpr int64_t bytesPerTask = 64 << 10;

/// `Bytes`, unless it is 0, is `bytes` as a constant, which makes a short copy one instruction.
template <int64_t Bytes>
void spread(char *target, int64_t pitch, const char *source, int64_t bytes, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(target + i * pitch, source + i * bytes, Bytes ? Bytes : bytes);
}

void concat(const RoutineStep &step, const StepContext &context) {
  size_t pieces = step.extents.size() - 1;
  int64_t unit = step.inner * byteSize(step.type);
  int64_t pitch = step.extents.back() * unit;
  if (pitch == 0)
    return;
  if (step.outer == 1 && pitch < bytesPerTask) {
    char *target = context.buffers[pieces];
    for (size_t piece = 0; piece < pieces; ++piece)
      target = std::copy_n(context.buffers[piece], step.extents[piece] * unit, target);
    return;
  }
  // A task is some whole rows of the result, or the same part of each piece of one.
  int64_t rows = divideUp(bytesPerTask, pitch);
  int64_t parts = std::max<int64_t>(pitch / bytesPerTask / static_cast<int64_t>(pieces), 1);
  parallelFor(divideUp(step.outer, rows) * parts, context.threads, [&](int64_t task, int) {
    int64_t first = task / parts * rows;
    char *target = context.buffers[pieces] + first * pitch;
    for (size_t piece = 0; piece < pieces; ++piece) {
      int64_t bytes = step.extents[piece] * unit;
      int64_t begin = std::min(bytes, task % parts * divideUp(bytes, parts));
      int64_t length = std::min(bytes - begin, divideUp(bytes, parts));
      auto *copy = length == 4 ? spread<4> : length == 8 ? spread<8> : spread<0>;
      if (length)
        copy(target + begin, pitch, context.buffers[piece] + first * bytes + begin, length,
             std::min(rows, step.outer - first));
      target += bytes;
    }
  });
}

int scanWorkers(const RoutineStep &step, int threads) {
  return step.outer > 1 && step.outer * step.extents[0] * step.inner >= 16384 ? threads : 1;
}

template <typename T>
void scan(const RoutineStep &step, const StepContext &context, bool backwards) {
  const auto *source = reinterpret_cast<const Unaligned<T> *>(context.buffers[0]);
  auto *target = reinterpret_cast<Unaligned<T> *>(context.buffers[1]);
  int64_t extent = step.extents[0];
  auto sumAlong = [&](int64_t outer, RunningSum<T> *sums, auto width) {
    std::fill_n(sums, width, RunningSum<T>{});
    for (int64_t i = 0; i < extent; ++i) {
      int64_t position = backwards ? extent - 1 - i : i;
      int64_t row = (outer * extent + position) * width;
      for (int64_t inner = 0; inner < width; ++inner) {
        sums[inner].add(source[row + inner]);
        target[row + inner] = sums[inner].get();
      }
    }
  };
  int64_t lines = divideUp(4096, std::max<int64_t>(extent * step.inner, 1));
  parallelFor(divideUp(step.outer, lines), scanWorkers(step, context.threads),
              [&](int64_t task, int worker) {
                for (int64_t outer = task * lines; outer < std::min(step.outer, (task + 1) * lines);
                     ++outer) {
                  // A lone sum stays in a register.
                  if (RunningSum<T> lone; step.inner == 1)
                    sumAlong(outer, &lone, 1);
                  else
                    sumAlong(outer,
                             reinterpret_cast<RunningSum<T> *>(context.scratch) +
                                 worker * (step.inner + 8),
                             step.inner);
                }
              });
}

/// The buffers are the base, the part, a start for each axis on which that is shorter, and the
/// result.
void update(const RoutineStep &step, const StepContext &context) {
  size_t rank = step.extents.size() / 2;
  Layout window = Layout::rowMajor({step.extents.data(), rank});
  Layout part = Layout::rowMajor({step.extents.data() + rank, rank});
  int64_t bytes = window.size() * byteSize(step.type);
  char *const *next = context.buffers + 2;
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank; ++axis)
    if (std::exchange(window.extents[axis], part.extents[axis]) != part.extents[axis])
      offset += loadScalar(DType::Int64, *next++) * window.steps[axis];
  if (*next != context.buffers[0])
    std::memcpy(*next, context.buffers[0], bytes);
  char *target = *next + offset * byteSize(step.type);
  if (window.isRowMajor())
    std::memcpy(target, context.buffers[1], part.size() * byteSize(step.type));
  else
    copyElements(step.type, target, window, context.buffers[1], part);
}

/// Calls `visit` with a value of the step's C++ type. The ops' verifiers refuse narrower ones.
template <typename Visit> void withWideType(const RoutineStep &step, Visit visit) {
  withType(step.type, [&]<typename T>(T value) {
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4)
      visit(value);
    else
      std::abort();
  });
}

template <bool Backwards> constexpr Routine scanRoutine(std::string_view name) {
  return {name,
          [](const RoutineStep &step, int threads) {
            return scanWorkers(step, threads) * (step.inner + 8) * 16;
          },
          [](const RoutineStep &step, const StepContext &context) {
            withWideType(step, [&]<typename T>(T) { scan<T>(step, context, Backwards); });
          }};
}

constexpr Routine routines[] = {
    {"concat", [](const RoutineStep &, int) { return int64_t{0}; }, concat},
    {"update", [](const RoutineStep &, int) { return int64_t{0}; }, update, true},
    scanRoutine<false>("scan"),
    scanRoutine<true>("reverseScan"),
    {"runs", [](const RoutineStep &, int) { return int64_t{0}; }, expandRuns},
    {"argsort", argsortScratchBytes, argsort},
    {"sort", sortScratchBytes, sortValues},
    {"scatter", [](const RoutineStep &, int) { return int64_t{0}; }, scatter, true},
    {"scatterAdd", scatterSumsScratchBytes, scatterSums},
    {"scatterInto", scatterSumsScratchBytes, scatterSums, true},
};

} // namespace

const Routine *findPlainRoutine(std::string_view name) {
  const Routine *found = std::ranges::find(routines, name, &Routine::name);
  return found == std::end(routines) ? nullptr : found;
}

const Routine *findRoutine(std::string_view name) {
  const Routine *found = findPlainRoutine(name);
  return found ? found : findMatrixRoutine(name);
}

int64_t scratchBytes(const RoutineStep &step, int threads) {
  return step.kind->scratchBytes(step, threads);
}

void run(const RoutineStep &step, const StepContext &context) { step.kind->run(step, context); }

} // namespace oblea::rt
