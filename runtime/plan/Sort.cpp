// Sorts by digits, from the highest that differs. After the first split a bucket fits a cache, and
// threads share the buckets.
#include "runtime/plan/Sort.h"

#include "runtime/system/SmallBuffer.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/tensor/Tensor.h"

#include <bit>
#include <cmath>

namespace oblea::rt {
namespace {

/// An unsigned number that orders as the value does. The two zeros have one key.
template <typename T> auto keyOf(T value) {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Key sign = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(value) ^ (std::is_signed_v<T> ? sign : 0);
  } else {
    Key bits = std::bit_cast<Key>(value + 0);
    return std::isnan(value) ? ~Key{0} : bits ^ (bits & sign ? ~Key{0} : sign);
  }
}

template <typename Key, typename Position> struct Entry {
  Key key;
  Position position;
};

/// Up to here, entries are left to the insertion that ends the sort.
constexpr int64_t fewEntries = 24;
constexpr int widestDigit = 11;
constexpr int64_t entriesPerThread = 1 << 14;

template <typename Item> void insert(const Item *from, Item *to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    Item item = from[i];
    int64_t at = i;
    for (; at > 0 && item.key < to[at - 1].key; --at)
      to[at] = to[at - 1];
    to[at] = item;
  }
}

/// Sorts `items` stably, into `spare` if `intoSpare` is set. It may overwrite both.
template <typename Item>
void sortEntries(Item *items, Item *spare, int64_t count, bool intoSpare, int threads) {
  Item *result = intoSpare ? spare : items;
  auto lowest = items[0].key, highest = lowest;
  for (int64_t i = 0; i < count; ++i) {
    lowest = std::min(lowest, items[i].key);
    highest = std::max(highest, items[i].key);
  }
  if (count <= fewEntries || lowest == highest)
    return insert(items, result, count);
  int width = std::min<int>(widestDigit, std::bit_width(static_cast<uint64_t>(count)));
  int shift = std::max<int>(static_cast<int>(std::bit_width(highest - lowest)) - width, 0);
  auto digitOf = [&](const Item &item) {
    return static_cast<size_t>((item.key - lowest) >> shift);
  };
  size_t digits = digitOf({highest, 0}) + 1;
  SmallBuffer<decltype(Item::position), 257> ends(digits + 1);
  std::fill_n(ends.data(), digits + 1, 0);
  for (int64_t i = 0; i < count; ++i)
    ++ends[digitOf(items[i]) + 1];
  int64_t fullest = 0;
  for (size_t digit = 1; digit <= digits; ++digit) {
    fullest = std::max<int64_t>(fullest, ends[digit]);
    ends[digit] += ends[digit - 1];
  }
  for (int64_t i = 0; i < count; ++i)
    spare[ends[digitOf(items[i])]++] = items[i];
  if (fullest <= fewEntries || shift == 0)
    return insert(spare, result, count);
  parallelFor(static_cast<int64_t>(digits), count >= 2 * entriesPerThread ? threads : 1,
              [&](int64_t digit, int) {
                int64_t first = digit ? ends[digit - 1] : 0;
                if (int64_t size = ends[digit] - first; size > fewEntries)
                  sortEntries(spare + first, items + first, size, !intoSpare, 1);
                else
                  insert(spare + first, result + first, size);
              });
}

int workersOf(const RoutineStep &step, int threads) {
  int64_t lines = step.outer * step.inner;
  return lines * step.extents[0] < 4096 ? 1 : static_cast<int>(std::min<int64_t>(threads, lines));
}

bool hasShortEntries(const RoutineStep &step) {
  return byteSize(step.type) == 4 && step.extents[0] <= UINT32_MAX;
}

template <typename T, typename Position>
void sortLines(const RoutineStep &step, const StepContext &context) {
  using Item = Entry<decltype(keyOf(T{})), Position>;
  int64_t extent = step.extents[0];
  int workers = workersOf(step, context.threads);
  parallelFor(step.outer * step.inner, workers, [&](int64_t line, int worker) {
    int64_t first = line / step.inner * extent * step.inner + line % step.inner;
    const auto *source = reinterpret_cast<const Unaligned<T> *>(context.buffers[0]) + first;
    auto *order = reinterpret_cast<Unaligned<int64_t> *>(context.buffers[1]) + first;
    Item *items = reinterpret_cast<Item *>(context.scratch) + 2 * extent * worker;
    for (int64_t i = 0; i < extent; ++i)
      items[i] = {keyOf<T>(source[i * step.inner]), static_cast<Position>(i)};
    sortEntries(items, items + extent, extent, false, workers == 1 ? context.threads : 1);
    for (int64_t i = 0; i < extent; ++i)
      order[i * step.inner] = items[i].position;
  });
}

} // namespace

int64_t argsortScratchBytes(const RoutineStep &step, int threads) {
  return workersOf(step, threads) * step.extents[0] * (hasShortEntries(step) ? 16 : 32);
}

void argsort(const RoutineStep &step, const StepContext &context) {
  withType(step.type, [&]<typename T>(T) {
    if constexpr (!std::is_arithmetic_v<T> || sizeof(T) < 4)
      std::abort();
    else if (hasShortEntries(step))
      sortLines<T, uint32_t>(step, context);
    else
      sortLines<T, int64_t>(step, context);
  });
}

} // namespace oblea::rt
