#include "runtime/plan/Scatters.h"

#include "runtime/system/ThreadPool.h"

#include <cstring>

namespace oblea::rt {
namespace {

/// `Bytes`, unless it is 0, is `bytes` as a constant, which makes a short copy one instruction.
template <int64_t Bytes>
void replace(const ScatterSizes &sizes, char *const *buffers, int64_t bytes, int64_t width) {
  const char *source = buffers[1];
  bytes = Bytes ? Bytes : bytes;
  for (int64_t slab = 0, count = sizes.count, extent = sizes.extent; slab < sizes.outer; ++slab) {
    const auto *indices = reinterpret_cast<const Unaligned<int64_t> *>(buffers[2]) +
                          (sizes.sharesIndices ? 0 : slab * count * width);
    char *result = buffers[3] + slab * extent * width * bytes;
    for (int64_t row = 0; row < count; ++row)
      for (int64_t column = 0; column < width; ++column, source += bytes)
        std::memcpy(result + (placeOf(*indices++, extent) * width + column) * bytes, source, bytes);
  }
}

} // namespace

void startScatter(const RoutineStep &step, const StepContext &context) {
  constexpr int64_t piece = 128 << 10;
  ScatterSizes sizes(step);
  char *result = context.buffers[2 + sizes.hasBase];
  if (sizes.hasBase && result == context.buffers[0])
    return;
  int64_t bytes = sizes.outer * sizes.extent * sizes.inner * byteSize(step.type);
  parallelFor(divideUp(bytes, piece), context.threads, [&](int64_t task, int) {
    int64_t length = std::min(piece, bytes - task * piece);
    if (sizes.hasBase)
      std::memcpy(result + task * piece, context.buffers[0] + task * piece, length);
    else
      std::memset(result + task * piece, 0, length);
  });
}

void scatter(const RoutineStep &step, const StepContext &context) {
  startScatter(step, context);
  ScatterSizes sizes(step);
  int64_t bytes = byteSize(step.type) * (sizes.movesRows ? sizes.inner : 1);
  auto *copy = bytes == 1   ? replace<1>
               : bytes == 2 ? replace<2>
               : bytes == 4 ? replace<4>
               : bytes == 8 ? replace<8>
                            : replace<0>;
  copy(sizes, context.buffers, bytes, sizes.movesRows ? 1 : sizes.inner);
}

void copyToPositions(const CopyStep &step, const StepContext &context) {
  const auto *positions = reinterpret_cast<const Unaligned<int64_t> *>(context.buffers[1]);
  withType(step.type, [&]<typename T>(T) {
    constexpr int64_t bytes = sizeof(T);
    for (int64_t i = 0; i < step.picked; ++i)
      std::memcpy(context.buffers[2] + step.target.offsetOf(positions[i]) * bytes,
                  context.buffers[0] + i * bytes, bytes);
  });
}

} // namespace oblea::rt
