// Cache blocking and packing around a generated register tile.
//
// Each product is a chain of multiply-adds over one block of the inner dimension, and the blocks
// are added in order. The blocks depend on that dimension alone, so the bits do not depend on
// strides, packing, the epilogue or the threads.
#include "runtime/Steps.h"
#include "runtime/ThreadPool.h"

#include <cstring>
#include <numeric>

namespace oblea::rt {
namespace {

constexpr int64_t height = ProductTile::height;
constexpr int64_t deepestBlock = 384;
/// A packed block of B should take about half of a core's L2 cache.
constexpr int64_t packedBytes = 256 << 10;
constexpr int64_t tallestBlock = 1026;
constexpr int64_t smallestSharedWork = 1 << 17;

/// The smallest multiple of `unit` that cuts `extent` into at most `pieces`.
int64_t evenPiece(int64_t extent, int64_t pieces, int64_t unit) {
  return roundUp(divideUp(extent, pieces), unit);
}

struct Blocking {
  Blocking(const MatmulStep &step, int threads)
      : item(byteSize(step.type)), depth(evenPiece(step.k, divideUp(step.k, deepestBlock), 1)),
        batches(
            std::accumulate(step.batch.begin(), step.batch.end(), int64_t{1}, std::multiplies())) {
    double work = static_cast<double>(batches * roundUp(step.m, height)) *
                  static_cast<double>(roundUp(step.n, step.width)) *
                  static_cast<double>(step.k + 8);
    workers = work >= smallestSharedWork ? threads : 1;
    int64_t widest = std::clamp<int64_t>(packedBytes / (depth * item), step.width, 1024);
    int64_t across = divideUp(step.n, widest / step.width * step.width);
    int64_t down = divideUp(step.m, tallestBlock);
    // Give each worker the same number of blocks. Splitting rows repeats the packing of B, and
    // splitting columns repeats the reading of A, so split the longer side.
    if (batches * across * down < int64_t{8} * workers && batches * across * down % workers != 0) {
      bool splitColumns =
          step.n >= 2 * step.width * workers && (across > 1 || 2 * step.n >= step.m);
      int64_t &pieces = splitColumns ? across : down;
      pieces = roundUp(pieces, workers);
    }
    columns = evenPiece(step.n, across, step.width);
    rows = evenPiece(step.m, down, height);
    pitch = columns + 64 / item;
    aOffset = roundUp(depth * columns * item, 256);
    cOffset = aOffset + roundUp(depth * aStrip * item, 256);
    bytes = cOffset + roundUp((depth < step.k ? rows : height) * pitch * item, 256);
  }

  /// Rows of A that are packed at once when they are interleaved in memory.
  static constexpr int64_t aStrip = 8 * height;

  int64_t item;
  int64_t depth;
  int64_t batches;
  int workers;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  /// One worker's scratch: packed B, packed A, then the sums so far.
  int64_t aOffset;
  int64_t cOffset;
  int64_t bytes;
};

template <typename T>
void transposeSquare(T *target, int64_t targetPitch, const T *source, int64_t sourcePitch) {
  using Quad [[gnu::vector_size(4 * sizeof(T))]] = T;
  Quad rows[4];
  for (int i = 0; i < 4; ++i)
    std::memcpy(&rows[i], source + i * sourcePitch, sizeof(Quad));
  Quad pairs[4] = {__builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
                   __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5),
                   __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7),
                   __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7)};
  for (int i = 0; i < 4; i += 2) {
    Quad low = __builtin_shufflevector(pairs[i], pairs[i + 1], 0, 1, 4, 5);
    Quad high = __builtin_shufflevector(pairs[i], pairs[i + 1], 2, 3, 6, 7);
    std::memcpy(target + i * targetPitch, &low, sizeof(Quad));
    std::memcpy(target + (i + 1) * targetPitch, &high, sizeof(Quad));
  }
}

/// Copies a depth x `used` piece of a matrix into rows of `width`, padding them with zeros.
template <typename T>
void packPanel(T *target, int64_t width, const T *source, int64_t depth, int64_t used,
               int64_t depthStride, int64_t widthStride) {
  if (used < width)
    std::memset(target, 0, depth * width * sizeof(T));
  int64_t squareDepth = depthStride == 1 && widthStride != 1 ? depth / 4 * 4 : 0;
  for (int64_t j = 0; j + 4 <= used; j += 4)
    for (int64_t p = 0; p < squareDepth; p += 4)
      transposeSquare(target + p * width + j, width, source + j * widthStride + p, widthStride);
  for (int64_t p = used % 4 ? 0 : squareDepth; p < depth; ++p) {
    int64_t j = p < squareDepth ? used / 4 * 4 : 0;
    for (; widthStride == 1 && j + 4 <= used; j += 4)
      std::memcpy(target + p * width + j, source + p * depthStride + j, 4 * sizeof(T));
    for (; j < used; ++j)
      target[p * width + j] = source[p * depthStride + j * widthStride];
  }
}

/// One block of the result, computed by one worker.
template <typename T> class BlockProduct {
public:
  BlockProduct(const MatmulStep &step, const Blocking &blocking, const StepContext &context,
               int64_t task, int worker)
      : step(step), blocking(blocking), context(context) {
    int64_t across = divideUp(step.n, blocking.columns);
    int64_t down = divideUp(step.m, blocking.rows);
    column = task % across * blocking.columns;
    row = task / across % down * blocking.rows;
    batch = task / across / down;
    columns = std::min(blocking.columns, step.n - column);
    rows = std::min(blocking.rows, step.m - row);
    a = matrix(0, step.a) + row * step.a.rowStride;
    b = matrix(1, step.b) + column * step.b.columnStride;
    char *scratch = context.scratch + worker * blocking.bytes;
    packedB = reinterpret_cast<T *>(scratch);
    packedA = reinterpret_cast<T *>(scratch + blocking.aOffset);
    sums = reinterpret_cast<T *>(scratch + blocking.cOffset);
    // Packing pays when B is read several times over and its rows lie far apart.
    bool near = step.b.rowStride * item <= 512 && step.b.rowStride >= 0;
    bool inPlace = step.b.columnStride == 1 && (near || rows <= height);
    firstPacked = inPlace ? columns / step.width * step.width : 0;
  }

  void compute() {
    for (int64_t from = 0; from < step.k; from += blocking.depth) {
      int64_t depth = std::min(blocking.depth, step.k - from);
      packB(b + from * step.b.rowStride, depth);
      for (int64_t i = 0; i < rows; i += height)
        computeStrip(i, from, depth);
    }
  }

private:
  static constexpr int64_t item = sizeof(T);

  const T *matrix(int buffer, const MatrixOperand &operand) const {
    int64_t offset = operand.offset;
    int64_t rest = batch;
    for (size_t axis = step.batch.size(); axis-- > 0; rest /= step.batch[axis])
      offset += rest % step.batch[axis] * operand.batchStrides[axis];
    return reinterpret_cast<const T *>(context.buffers[buffer]) + offset;
  }

  void packB(const T *source, int64_t depth) {
    // A few rows at a time across all panels, so that a row-major B is read in order.
    int64_t band = step.b.columnStride == 1 ? 8 : depth;
    for (int64_t p = 0; p < depth; p += band)
      for (int64_t j = firstPacked; j < columns; j += step.width)
        packPanel(packedB + j * depth + p * step.width, step.width,
                  source + p * step.b.rowStride + j * step.b.columnStride,
                  std::min(band, depth - p), std::min(step.width, columns - j), step.b.rowStride,
                  step.b.columnStride);
  }

  void computeStrip(int64_t i, int64_t from, int64_t depth) {
    int64_t used = std::min(height, rows - i);
    const T *strip = a + i * step.a.rowStride + from * step.a.columnStride;
    int64_t rowStride = step.a.rowStride;
    int64_t depthStride = step.a.columnStride;
    // The columns of a transposed A would evict each other from the L1 cache.
    if (std::abs(depthStride) * item > 256) {
      if (i % Blocking::aStrip == 0) {
        int64_t count = std::min(Blocking::aStrip, rows - i);
        packPanel(packedA, count, strip, depth, count, depthStride, rowStride);
      }
      strip = packedA + i % Blocking::aStrip;
      rowStride = 1;
      depthStride = std::min(Blocking::aStrip, rows - i / Blocking::aStrip * Blocking::aStrip);
    }

    T *c = blocking.depth < step.k ? sums + i * blocking.pitch : sums;
    ProductTile tile{.depth = depth,
                     .a = reinterpret_cast<const char *>(strip),
                     .aStride = depthStride * item,
                     .cStride = blocking.pitch * item,
                     .accumulate = from > 0};
    // Rows past the edge repeat the last one, and their sums are never read.
    for (int64_t r = 0; r < height; ++r)
      tile.aRowOffsets[r] = std::min(r, used - 1) * rowStride * item;
    for (int64_t j = 0; j < columns; j += step.width) {
      bool packed = j >= firstPacked;
      tile.b = reinterpret_cast<const char *>(packed ? packedB + j * depth
                                                     : b + from * step.b.rowStride + j);
      tile.bStride = (packed ? step.width : step.b.rowStride) * item;
      tile.c = reinterpret_cast<char *>(c + j);
      step.product->tile(nullptr, nullptr, reinterpret_cast<const Tile *>(&tile));
    }

    if (from + depth < step.k)
      return;
    int64_t first = batch * step.m + row + i;
    Tile finished{.rowBegin = first,
                  .rowEnd = first + used,
                  .columnBegin = column,
                  .columnEnd = column + columns,
                  .scratch = reinterpret_cast<char *>(c),
                  .pitch = blocking.pitch};
    step.epilogue.code->tile(context.buffers, step.epilogue.parameters.data(), &finished);
  }

  const MatmulStep &step;
  const Blocking &blocking;
  const StepContext &context;
  int64_t batch;
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
  /// Columns of B before this one are read where they are.
  int64_t firstPacked;
  const T *a;
  const T *b;
  T *packedA;
  T *packedB;
  T *sums;
};

} // namespace

int64_t scratchBytes(const MatmulStep &step, int threads) {
  Blocking blocking(step, threads);
  return blocking.workers * blocking.bytes;
}

void run(const MatmulStep &step, const StepContext &context) {
  Blocking blocking(step, context.threads);
  int64_t tasks =
      blocking.batches * divideUp(step.m, blocking.rows) * divideUp(step.n, blocking.columns);
  parallelFor(tasks, blocking.workers, [&](int64_t task, int worker) {
    if (step.type == DType::Float32)
      BlockProduct<float>(step, blocking, context, task, worker).compute();
    else
      BlockProduct<double>(step, blocking, context, task, worker).compute();
  });
}

} // namespace oblea::rt
