// Concatenation, running sums, sorting and scattering. The library widens other element types to
// float32, float64 or int64 before it asks for any but the first.
#include "runtime/Steps.h"
#include "runtime/ThreadPool.h"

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

void concat(const RoutineStep &step, const StepContext &context) {
  size_t pieces = step.extents.size() - 1;
  char *target = context.buffers[pieces];
  for (int64_t outer = 0; outer < step.outer; ++outer) {
    for (size_t piece = 0; piece < pieces; ++piece) {
      int64_t bytes = step.extents[piece] * step.inner * byteSize(step.type);
      if (bytes)
        std::memcpy(target, context.buffers[piece] + outer * bytes, bytes);
      target += bytes;
    }
  }
}

template <typename T> void scan(const RoutineStep &step, const StepContext &context) {
  const auto *source = reinterpret_cast<const T *>(context.buffers[0]);
  auto *target = reinterpret_cast<T *>(context.buffers[1]);
  auto *sums = reinterpret_cast<RunningSum<T> *>(context.scratch);
  int64_t extent = step.extents[0];
  for (int64_t outer = 0; outer < step.outer; ++outer) {
    std::fill_n(sums, step.inner, RunningSum<T>{});
    for (int64_t i = 0; i < extent; ++i) {
      int64_t position = step.kind == RoutineStep::Scan ? i : extent - 1 - i;
      int64_t row = (outer * extent + position) * step.inner;
      for (int64_t inner = 0; inner < step.inner; ++inner) {
        sums[inner].add(source[row + inner]);
        target[row + inner] = sums[inner].get();
      }
    }
  }
}

int sortWorkers(const RoutineStep &step, int threads) {
  int64_t lines = step.outer * step.inner;
  return lines * step.extents[0] < 4096 ? 1 : static_cast<int>(std::min<int64_t>(threads, lines));
}

template <typename T> void argsort(const RoutineStep &step, const StepContext &context) {
  using Entry = std::pair<T, int64_t>;
  int64_t extent = step.extents[0];
  parallelFor(step.outer * step.inner, sortWorkers(step, context.threads),
              [&](int64_t line, int worker) {
                int64_t first = line / step.inner * extent * step.inner + line % step.inner;
                const T *source = reinterpret_cast<const T *>(context.buffers[0]) + first;
                Entry *entries = reinterpret_cast<Entry *>(context.scratch) + worker * extent;
                // NaNs go last, and the position breaks ties.
                int64_t ordered = 0;
                for (int64_t i = 0, unordered = extent; i < extent; ++i) {
                  T value = source[i * step.inner];
                  entries[std::isnan(value) ? --unordered : ordered++] = {value, i};
                }
                std::sort(entries, entries + ordered);
                std::reverse(entries + ordered, entries + extent);
                for (int64_t i = 0; i < extent; ++i)
                  reinterpret_cast<int64_t *>(context.buffers[1])[first + i * step.inner] =
                      entries[i].second;
              });
}

/// target[outer, index[outer, i, inner], inner] += source[outer, i, inner], in order of i.
template <typename T> void scatterAdd(const RoutineStep &step, const StepContext &context) {
  const auto *source = reinterpret_cast<const T *>(context.buffers[0]);
  const auto *indices = reinterpret_cast<const int64_t *>(context.buffers[1]);
  auto *target = reinterpret_cast<T *>(context.buffers[2]);
  auto *sums = reinterpret_cast<Wide<T> *>(context.scratch);
  int64_t slab = step.extents[2] * step.inner;
  for (int64_t outer = 0; outer < step.outer; ++outer) {
    std::fill_n(sums, slab, 0);
    for (int64_t i = 0; i < step.extents[0]; ++i)
      for (int64_t inner = 0; inner < step.inner; ++inner)
        sums[*indices++ * step.inner + inner] += static_cast<Wide<T>>(*source++);
    target =
        std::transform(sums, sums + slab, target, [](Wide<T> sum) { return static_cast<T>(sum); });
  }
}

template <typename T> void runTyped(const RoutineStep &step, const StepContext &context) {
  if (step.kind == RoutineStep::Argsort)
    argsort<T>(step, context);
  else if (step.kind == RoutineStep::ScatterAdd)
    scatterAdd<T>(step, context);
  else
    scan<T>(step, context);
}

} // namespace

int64_t scratchBytes(const RoutineStep &step, int threads) {
  switch (step.kind) {
  case RoutineStep::Concat:
    return 0;
  case RoutineStep::Argsort:
    return sortWorkers(step, threads) * step.extents[0] * 16;
  case RoutineStep::ScatterAdd:
    return step.extents[2] * step.inner * 8;
  default:
    return step.inner * 16;
  }
}

void run(const RoutineStep &step, const StepContext &context) {
  if (step.kind == RoutineStep::Concat)
    concat(step, context);
  else if (step.type == DType::Float32)
    runTyped<float>(step, context);
  else if (step.type == DType::Float64)
    runTyped<double>(step, context);
  else
    runTyped<int64_t>(step, context);
}

} // namespace oblea::rt
