// Sorts elements without their positions. Only zeros and NaNs can be equal and yet have other bits,
// so those alone are put back in the order in which they came.
#include "runtime/plan/Sort.h"
#include "runtime/plan/SortKeys.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/system/Unaligned.h"

#include <atomic>
#include <bit>
#include <cmath>

namespace oblea::rt {
namespace {

constexpr int64_t elementsPerThread = 1 << 14;
/// Each thread reads the whole line to find its keys.
constexpr int64_t mostRanges = 8;

int workersOf(const RoutineStep &step, int threads) {
  int64_t lines = step.outer * step.inner;
  return lines * step.extents[0] < 4096 ? 1 : static_cast<int>(std::min<int64_t>(threads, lines));
}

template <typename T> class LineSort {
public:
  using Key = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

  LineSort(int64_t count, int64_t stride, int threads, Key *scratch)
      : count(count), stride(stride),
        parts(static_cast<int>(std::clamp<int64_t>(count / elementsPerThread, 1,
                                                   std::min<int64_t>(threads, mostRanges)))),
        keys(scratch), sorted(scratch + count) {}

  void run(const Unaligned<T> *source, Unaligned<T> *target) const {
    std::atomic<bool> hasTies = false;
    inParts([&, keys = keys](int64_t first, int64_t end, auto step) {
      Key ties = 0;
      for (int64_t i = first; i < end; ++i) {
        Key bits = std::bit_cast<Key>(T{source[i * step]});
        Key isNan = isFloat && (bits & largest) > infinity ? -1 : 0;
        ties |= isNan | (isFloat && bits == smallest);
        keys[i] = (ordered(bits) & ~isNan) | (largest & isNan);
      }
      if (ties)
        hasTies = true;
    });
    sortKeys();
    inParts([&, sorted = sorted](int64_t first, int64_t end, auto step) {
      for (int64_t i = first; i < end; ++i)
        target[i * step] = std::bit_cast<T>(ordered(sorted[i]));
    });
    if (!hasTies)
      return;
    int64_t zeros = std::lower_bound(sorted, sorted + count, ordered(smallest)) - sorted;
    int64_t nans = std::lower_bound(sorted, sorted + count, largest) - sorted;
    for (int64_t i = 0; i < count; ++i)
      if (T value = source[i * stride]; value == 0 || std::isnan(value))
        target[(value == 0 ? zeros : nans)++ * stride] = value;
  }

private:
  static constexpr bool isFloat = std::is_floating_point_v<T>;
  static constexpr Key smallest = std::numeric_limits<Key>::min();
  static constexpr Key largest = std::numeric_limits<Key>::max();
  static constexpr Key infinity = std::bit_cast<Key>(std::numeric_limits<T>::infinity());

  /// Between the bits of a float and an integer that orders as it does, in either direction.
  static Key ordered(Key bits) { return isFloat && bits < 0 ? bits ^ largest : bits; }

  void inParts(auto body) const {
    parallelFor(parts, parts, [&](int64_t part, int) {
      int64_t first = count * part / parts;
      int64_t end = count * (part + 1) / parts;
      if (stride == 1)
        body(first, end, std::integral_constant<int64_t, 1>());
      else
        body(first, end, stride);
    });
  }

  /// Each thread sorts the keys between two quantiles of a sample.
  void sortKeys() const {
    std::array<Key, 1024> sample;
    if (parts > 1) {
      for (int64_t i = 0; i < std::ssize(sample); ++i)
        sample[i] = keys[count * i / std::ssize(sample)];
      std::ranges::sort(sample);
    }
    auto limit = [&](int64_t part) { return sample[std::ssize(sample) * part / parts]; };
    parallelFor(parts, parts, [&](int64_t part, int) {
      Key highest = part + 1 == parts ? largest : limit(part + 1);
      if (part == 0 || limit(part) < highest)
        sortRange({keys, keys + count}, part == 0 ? smallest : limit(part) + 1, highest, sorted);
    });
  }

  int64_t count;
  int64_t stride;
  int parts;
  Key *keys;
  Key *sorted;
};

template <typename T> void sortLines(const RoutineStep &step, const StepContext &context) {
  int64_t extent = step.extents[0];
  int workers = workersOf(step, context.threads);
  parallelFor(step.outer * step.inner, workers, [&](int64_t line, int worker) {
    int64_t first = line / step.inner * extent * step.inner + line % step.inner;
    LineSort<T>(extent, step.inner, workers == 1 ? context.threads : 1,
                reinterpret_cast<LineSort<T>::Key *>(context.scratch) + 2 * (extent + 16) * worker)
        .run(reinterpret_cast<const Unaligned<T> *>(context.buffers[0]) + first,
             reinterpret_cast<Unaligned<T> *>(context.buffers[1]) + first);
  });
}

} // namespace

int64_t sortScratchBytes(const RoutineStep &step, int threads) {
  return 2 * (step.extents[0] + 16) * byteSize(step.type) * workersOf(step, threads);
}

void sortValues(const RoutineStep &step, const StepContext &context) {
  withType(step.type, [&]<typename T>(T) {
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4)
      sortLines<T>(step, context);
    else
      std::abort();
  });
}

} // namespace oblea::rt
