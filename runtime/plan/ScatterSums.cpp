// The scatters that add.
#include "runtime/plan/Scatters.h"
#include "runtime/system/ThreadPool.h"

#include <array>
#include <cstring>

namespace oblea::rt {
namespace {

/// A second thread pays from about this many elements.
constexpr int64_t elementsPerTask = 16 << 10;

/// How the sums of a step are taken, and shared among threads.
struct Shares : ScatterSizes {
  /// Rows of at least so many elements repay being grouped, if that spares so many sums.
  static constexpr int64_t shortestGrouped = 32;
  static constexpr int64_t mostSums = 1 << 20;
  /// The sums of a group stay in the L1 cache, for this many columns at a time.
  static constexpr int64_t groupColumns = 1024;

  Shares(const RoutineStep &step, int threads)
      : ScatterSizes(step),
        groupsRows(sharesIndices && inner >= shortestGrouped && extent * inner > mostSums),
        workers(outer * count * inner >= 2 * elementsPerTask ? threads : 1) {
    // Each part looks at all indices, which pays for longer rows, or for sums that crowd the L3
    // cache.
    constexpr int64_t mostCachedSums = 768 << 10;
    if (movesRows && outer < workers && (inner >= 8 || extent * inner > mostCachedSums))
      parts = std::min<int64_t>({divideUp(workers, outer), extent, 8});
    places = divideUp(extent, parts);
    parts = divideUp(extent, places);
    slabsPerTask = parts > 1 ? 1 : divideUp(elementsPerTask, std::max(count, extent) * inner);
    tasks = divideUp(outer, slabsPerTask) * parts;
    if (!groupsRows)
      workers = static_cast<int>(std::min<int64_t>(workers, tasks));
  }

  int64_t bytesPerWorker() const {
    return roundUp((groupsRows ? std::min(inner, groupColumns) : places * inner) * 8, 128);
  }
  int64_t scratchBytes() const {
    return workers * bytesPerWorker() + (groupsRows ? (extent + 2 * count + 1) * 8 : 0);
  }

  /// The rows are sorted by their places, and one place after another is summed. Otherwise there
  /// is a sum for each element of the result, and the source is read in order.
  bool groupsRows;
  int workers;
  /// Then a task has some slabs, or one of the parts of a slab, which have so many places.
  int64_t parts = 1;
  int64_t places;
  int64_t slabsPerTask;
  int64_t tasks;
};

#if defined(__x86_64__)
template <typename Work> [[gnu::target("avx2"), gnu::noinline]] void runWithAvx2(const Work &work) {
  work.run();
}
#endif

template <typename Work> void runWithVectors(const Work &work) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2"))
    return runWithAvx2(work);
#endif
  work.run();
}

/// The buffers of one slab. An integer `T` is unsigned, so that its sums wrap.
template <typename T> struct Slab {
  using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
  using Four [[gnu::vector_size(4 * sizeof(T))]] = T;
  using FourWide [[gnu::vector_size(4 * sizeof(Wide))]] = Wide;

  Slab(const ScatterSizes &sizes, char *const *buffers, int64_t number)
      : source(reinterpret_cast<const Unaligned<T> *>(buffers[sizes.hasBase]) +
               number * sizes.count * sizes.inner),
        indices(reinterpret_cast<const Unaligned<int64_t> *>(buffers[1 + sizes.hasBase]) +
                (sizes.sharesIndices ? 0 : number * sizes.count * sizes.inner)),
        result(reinterpret_cast<Unaligned<T> *>(buffers[2 + sizes.hasBase]) +
               number * sizes.extent * sizes.inner) {}

  [[gnu::always_inline]] static void addRow(Wide *sums, const Unaligned<T> *row, int64_t width) {
    int64_t column = 0;
    for (; column + 4 <= width; column += 4) {
      Four terms;
      FourWide before;
      std::memcpy(&terms, row + column, sizeof(terms));
      std::memcpy(&before, sums + column, sizeof(before));
      before += __builtin_convertvector(terms, FourWide);
      std::memcpy(sums + column, &before, sizeof(before));
    }
    for (int64_t last = 0; last < 3 && column + last < width; ++last)
      sums[column + last] += T{row[column + last]};
  }

  [[gnu::always_inline]] static void addRounded(Unaligned<T> *target, const Wide *sums,
                                                int64_t width) {
    for (int64_t column = 0; column < width; ++column)
      target[column] = T{target[column]} + static_cast<T>(sums[column]);
  }

  const Unaligned<T> *source;
  const Unaligned<int64_t> *indices;
  Unaligned<T> *result;
};

/// Adds rows of one element to the sums of all places.
template <typename T> struct Line {
  using Wide = Slab<T>::Wide;
  static constexpr int64_t block = 8;

  [[gnu::always_inline]] void run() const {
    // A copy stays in registers, whatever the stores may change.
    auto [terms, indices, sums, count, extent] = *this;
    for (const auto *end = terms + count / block * block; terms != end;
         terms += block, indices += block) {
      using Terms [[gnu::vector_size(sizeof(T) * block)]] = T;
      using WideTerms [[gnu::vector_size(sizeof(Wide) * block)]] = Wide;
      Terms narrow;
      std::memcpy(&narrow, terms, sizeof(narrow));
      WideTerms wide = __builtin_convertvector(narrow, WideTerms);
      __builtin_prefetch(indices + 32 * block);
      int64_t first = indices[0];
      // With sorted indices, each sum would wait for the last to pass through memory.
      bool mayBeRun = ((first ^ indices[block / 2]) | (first ^ indices[block - 1])) == 0;
      if (mayBeRun && std::count(indices, indices + block, first) == block) [[unlikely]] {
        Wide total = sums[placeOf(first, extent)];
        for (int64_t i = 0; i < block; ++i)
          total += wide[i];
        sums[placeOf(first, extent)] = total;
        continue;
      }
#pragma clang loop unroll(full)
      for (int64_t i = 0; i < block; ++i)
        sums[placeOf(indices[i], extent)] += wide[i];
    }
    for (int64_t i = 0; i < count % block; ++i)
      sums[placeOf(indices[i], extent)] += T{terms[i]};
  }

  const Unaligned<T> *source;
  const Unaligned<int64_t> *at;
  Wide *into;
  int64_t length;
  int64_t places;
};

/// Goes through a slab's source in order, for the places from `begin` up to `end`.
template <typename T> struct SumsInOrder : Slab<T> {
  using Wide = Slab<T>::Wide;
  using Slab<T>::source, Slab<T>::indices, Slab<T>::result;

  [[gnu::always_inline]] void run() const {
    int64_t width = sizes.inner;
    if (!sizes.movesRows)
      return sumElements();
    // Constant widths leave no loop over a row.
    if (width == 1)
      return sumRows(1);
    if (width == 2)
      return sumRows(2);
    if (width == 3)
      return sumRows(3);
    if (width == 4)
      return sumRows(4);
    sumRows(width);
  }

  /// `forEach` visits each run of `width` elements of the source, with where its sums start.
  /// `addAll` adds them.
  [[gnu::always_inline]] void sum(int64_t width, auto forEach, auto addAll) const {
    Unaligned<T> *own = result + begin * sizes.inner;
    int64_t size = (end - begin) * sizes.inner;
    // A sum of -0 changes nothing. A small source must not cost as much as all the places, but a
    // run at a random place costs about a cache line more than its own sums.
    constexpr auto nothing = static_cast<Wide>(-0.0);
    bool takesAll = sizes.count * (width + 7) >= sizes.extent * width;
    if (takesAll)
      std::fill_n(sums, size, nothing);
    else
      forEach([&](int64_t, int64_t to) { std::fill_n(sums + to, width, nothing); });
    addAll();
    if (takesAll)
      return this->addRounded(own, sums, size);
    forEach([&](int64_t, int64_t to) {
      this->addRounded(own + to, sums + to, width);
      std::fill_n(sums + to, width, nothing);
    });
  }

  [[gnu::always_inline]] void sumElements() const {
    auto forEach = [this, width = sizes.inner, extent = sizes.extent,
                    size = sizes.count * sizes.inner] [[gnu::always_inline]] (auto visit) {
      for (int64_t from = 0; from < size;)
        for (int64_t column = 0; column < width; ++column, ++from)
          visit(from, placeOf(indices[from], extent) * width + column);
    };
    sum(1, forEach, [&] [[gnu::always_inline]] {
      forEach([&](int64_t from, int64_t to) { sums[to] += T{source[from]}; });
    });
  }

  [[gnu::always_inline]] void sumRows(int64_t width) const {
    auto forEach = [&] [[gnu::always_inline]] (auto visit) { forEachOwnRow(width, visit); };
    sum(width, forEach, [&] [[gnu::always_inline]] {
      if (width == 1 && end - begin == sizes.extent)
        return runWithVectors(Line<T>{source, indices, sums, sizes.count, sizes.extent});
      forEach([&, sums = sums, source = source] [[gnu::always_inline]] (int64_t from, int64_t to) {
        this->addRow(sums + to, source + from, width);
      });
    });
  }

  [[gnu::always_inline]] void forEachOwnRow(int64_t width, auto visit) const {
    const Unaligned<int64_t> *at = indices;
    int64_t count = sizes.count;
    int64_t extent = sizes.extent;
    int64_t lowest = begin;
    uint64_t own = end - begin;
    if (end - begin == extent) {
      for (int64_t row = 0; row < count; ++row)
        visit(row * width, placeOf(at[row], extent) * width);
      return;
    }
    // A branch on whose row it is could not be predicted, so its own are listed first.
    constexpr int64_t block = 256;
    std::array<std::pair<int64_t, int64_t>, block> listed;
    for (int64_t first = 0; first < count; first += block) {
      size_t length = 0;
      for (int64_t row = first; row < std::min(first + block, count); ++row) {
        int64_t place = placeOf(at[row], extent);
        listed[length] = {row, place - lowest};
        length += static_cast<uint64_t>(place - lowest) < own;
      }
      for (auto [row, place] : std::span(listed).first(length))
        visit(row * width, place * width);
    }
  }

  const ScatterSizes &sizes;
  int64_t begin;
  int64_t end;
  Wide *sums;
};

/// The rows of the source, with those of one place together and in order. Finding them costs
/// nothing for the places that no index names.
struct Groups {
  Groups(const ScatterSizes &sizes, const Unaligned<int64_t> *indices, int64_t *memory)
      : rows(memory), starts(rows + sizes.count) {
    // For each named place: minus the number of its rows, and then where its next one goes.
    int64_t *next = starts + sizes.count + 1;
    int64_t extent = sizes.extent;
    std::span all(indices, sizes.count);
    for (int64_t index : all)
      next[placeOf(index, extent)] = 0;
    for (int64_t index : all)
      --next[placeOf(index, extent)];
    int64_t taken = 0;
    int64_t found = 0;
    for (int64_t row = 0; int64_t index : all) {
      int64_t &own = next[placeOf(index, extent)];
      if (own < 0) {
        starts[found++] = taken;
        taken -= std::exchange(own, taken);
      }
      rows[own++] = row++;
    }
    starts[found] = taken;
    count = found;
  }

  int64_t *rows;
  /// In `rows`, and then its end.
  int64_t *starts;
  int64_t count;
};

/// Sums some columns of the groups from `begin` up to `end`.
template <typename T> struct SumsOfGroups : Slab<T> {
  [[gnu::always_inline]] void run() const {
    constexpr int64_t bytesAhead = 2048;
    int64_t bytes = width * static_cast<int64_t>(sizeof(T));
    int64_t ahead = divideUp(bytesAhead, bytes);
    auto rowAt = [&](int64_t at) { return this->source + groups.rows[at] * sizes.inner + column; };
    for (int64_t group = begin; group < end; ++group) {
      int64_t first = groups.starts[group];
      Unaligned<T> *target = this->result + column +
                             placeOf(this->indices[groups.rows[first]], sizes.extent) * sizes.inner;
      prefetch(target, bytes);
      std::fill_n(sums, width, -0.0);
      for (int64_t at = first; at < groups.starts[group + 1]; ++at) {
        prefetch(rowAt(std::min(at + ahead, sizes.count - 1)), bytes);
        this->addRow(sums, rowAt(at), width);
      }
      this->addRounded(target, sums, width);
    }
  }

  /// The processor follows a longer row by itself.
  [[gnu::always_inline]] static void prefetch(const void *row, int64_t bytes) {
    for (int64_t byte = 0; byte < std::min<int64_t>(bytes + 63, 512); byte += 64)
      __builtin_prefetch(static_cast<const char *>(row) + byte);
  }

  const ScatterSizes &sizes;
  const Groups &groups;
  int64_t begin;
  int64_t end;
  int64_t column;
  int64_t width;
  Slab<T>::Wide *sums;
};

template <typename T> void addSums(const Shares &shares, const StepContext &context) {
  auto sumsOf = [&](int worker) {
    return reinterpret_cast<Slab<T>::Wide *>(context.scratch + worker * shares.bytesPerWorker());
  };
  auto slab = [&](int64_t number) { return Slab<T>(shares, context.buffers, number); };
  if (!shares.groupsRows)
    return parallelFor(shares.tasks, shares.workers, [&](int64_t task, int worker) {
      int64_t first = task / shares.parts * shares.slabsPerTask;
      int64_t begin = task % shares.parts * shares.places;
      int64_t end = std::min(begin + shares.places, shares.extent);
      for (int64_t i = first; i < std::min(first + shares.slabsPerTask, shares.outer); ++i)
        runWithVectors(SumsInOrder<T>{slab(i), shares, begin, end, sumsOf(worker)});
    });

  Groups groups(shares, slab(0).indices, reinterpret_cast<int64_t *>(sumsOf(shares.workers)));
  int64_t pieces = divideUp(shares.inner, Shares::groupColumns);
  int64_t columns = divideUp(shares.inner, pieces);
  int64_t groupsPerTask = divideUp(groups.count, divideUp(shares.count * columns, elementsPerTask));
  int64_t tasksPerSlab = divideUp(groups.count, groupsPerTask) * pieces;
  parallelFor(shares.outer * tasksPerSlab, shares.workers, [&](int64_t task, int worker) {
    int64_t begin = task % tasksPerSlab / pieces * groupsPerTask;
    int64_t column = task % pieces * columns;
    runWithVectors(SumsOfGroups<T>{slab(task / tasksPerSlab), shares, groups, begin,
                                   std::min(begin + groupsPerTask, groups.count), column,
                                   std::min(columns, shares.inner - column), sumsOf(worker)});
  });
}

} // namespace

int64_t scatterSumsScratchBytes(const RoutineStep &step, int threads) {
  return Shares(step, threads).scratchBytes();
}

void scatterSums(const RoutineStep &step, const StepContext &context) {
  startScatter(step, context);
  Shares shares(step, context.threads);
  // The ops' verifiers refuse narrower types.
  if (step.type == DType::Float32)
    addSums<float>(shares, context);
  else if (step.type == DType::Float64)
    addSums<double>(shares, context);
  else if (byteSize(step.type) == 4)
    addSums<uint32_t>(shares, context);
  else
    addSums<uint64_t>(shares, context);
}

} // namespace oblea::rt
