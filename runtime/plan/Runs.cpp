// Blocks of counts are added up first, so that each thread knows where its runs go.
#include "runtime/plan/Runs.h"

#include "runtime/system/ThreadPool.h"
#include "runtime/system/Unaligned.h"

#include <algorithm>
#include <array>

namespace oblea::rt {
namespace {

constexpr int64_t mostBlocks = 64;
constexpr int64_t shortestBlock = 1 << 14;

int64_t countOf(uint8_t truth, int64_t) { return truth != 0; }
int64_t countOf(int64_t count, int64_t most) { return std::clamp<int64_t>(count, 0, most); }

/// The counts' sum, or `most` if that is less.
int64_t totalOf(const Unaligned<uint8_t> *counts, int64_t size, int64_t most) {
  int64_t total = 0;
  // In bytes, a vector adds as many as it holds.
  for (int64_t first = 0; first < size; first += 192) {
    uint8_t sum = 0;
    for (int64_t i = first; i < std::min(first + 192, size); ++i)
      sum += counts[i] != 0;
    total += sum;
  }
  return std::min(total, most);
}

int64_t totalOf(const Unaligned<int64_t> *counts, int64_t size, int64_t most) {
  __int128 total = 0;
  for (int64_t i = 0; i < size; ++i)
    total += std::max<int64_t>(int64_t{counts[i]}, 0);
  return static_cast<int64_t>(std::min<__int128>(total, most));
}

/// Fills `room` places with the runs of the positions from `first` to `end`.
template <typename T>
void writeRuns(const Unaligned<T> *counts, int64_t first, int64_t end, Unaligned<int64_t> *places,
               int64_t room) {
  // Writing this many for every count spares a branch on it. The next run covers the excess.
  constexpr int64_t usual = sizeof(T) == 1 ? 1 : 4;
  int64_t i = first, at = 0;
  for (; i < end && at + usual <= room; ++i) {
    int64_t count = countOf(T{counts[i]}, room - at);
    for (int64_t copy = 0; copy < usual; ++copy)
      places[at + copy] = i;
    if (count > usual)
      std::fill_n(places + at, count, i);
    at += count;
  }
  for (; i < end && at < room; ++i)
    at = std::fill_n(places + at, countOf(T{counts[i]}, room - at), i) - places;
  std::fill(places + at, places + room, end - 1);
}

template <typename T>
void expandLine(const Unaligned<T> *counts, int64_t size, Unaligned<int64_t> *places, int64_t room,
                int threads) {
  int64_t block = std::max(divideUp(size, mostBlocks), shortestBlock);
  int64_t blocks = divideUp(size, block);
  if (blocks == 1)
    return writeRuns<T>(counts, 0, size, places, room);
  std::array<int64_t, mostBlocks + 1> starts{};
  parallelFor(blocks, threads, [&](int64_t number, int) {
    int64_t first = number * block;
    starts[number + 1] = totalOf(counts + first, std::min(block, size - first), room);
  });
  for (int64_t number = 0; number < blocks; ++number)
    starts[number + 1] = starts[number] + std::min(starts[number + 1], room - starts[number]);
  int64_t filled = starts[blocks];
  int64_t share = divideUp(room - filled, blocks);
  parallelFor(blocks, threads, [&](int64_t number, int) {
    writeRuns<T>(counts, number * block, std::min((number + 1) * block, size),
                 places + starts[number], starts[number + 1] - starts[number]);
    std::fill(places + std::min(filled + number * share, room),
              places + std::min(filled + (number + 1) * share, room), size - 1);
  });
}

template <typename T> void expandLines(const RoutineStep &step, const StepContext &context) {
  int64_t size = step.extents[0], room = step.extents[1];
  for (int64_t line = 0; line < step.outer; ++line)
    expandLine<T>(reinterpret_cast<const Unaligned<T> *>(context.buffers[0]) + line * size, size,
                  reinterpret_cast<Unaligned<int64_t> *>(context.buffers[1]) + line * room, room,
                  context.threads);
}

} // namespace

void expandRuns(const RoutineStep &step, const StepContext &context) {
  (step.type == DType::Int64 ? expandLines<int64_t> : expandLines<uint8_t>)(step, context);
}

} // namespace oblea::rt
