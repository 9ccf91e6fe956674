// The chains of multiply-adds and their blocks are those of Matmul.cpp, and so are the bits. The
// last tile moves left until it ends where the matrix does, so that no load needs a mask.
#include "runtime/plan/ThinProduct.h"

#include "runtime/plan/Panels.h"
#include "runtime/system/ThreadPool.h"

#include <cstring>
#include <numeric>

namespace oblea::rt {
namespace {

constexpr int64_t smallestSharedBytes = 128 << 10;
/// The rows of B that advance together, where it is read along them.
constexpr int64_t band = 8;
/// A stream of prefetches gets up to speed within this. A long row is a stream by itself.
constexpr int64_t streamBytes = 8 << 10;
constexpr int64_t longRow = 12 << 10;

/// Generous, since each thread may have an L3 cache that no other shares.
constexpr int64_t mostCachedBytes(int threads) { return (int64_t{threads} + 1) * (16 << 20); }

struct Shares {
  Shares(const MatmulStep &step, int threads)
      : item(byteSize(step.type)), rows(roundUp(step.m, step.shape.height)),
        batches(std::reduce(step.batch.begin(), step.batch.end(), int64_t{1}, std::multiplies())),
        workers(batches * step.n * step.k * byteSize(step.b.type) >= smallestSharedBytes ? threads
                                                                                         : 1) {
    // The sums stay in the L1 cache. Those of one row cost less than cutting B's rows into pieces.
    int64_t widest = std::max(step.shape.width, (rows == 1 ? 128 << 10 : 16 << 10) / (rows * item));
    int64_t pieces = divideUp(step.n, widest);
    // Threads that share each row of B lose a third of the bandwidth to each other's prefetchers,
    // and with short rows more than uneven shares of the blocks cost.
    int64_t blocks = divideUp(step.k, productBlockDepth(step.k));
    splitsDepth = step.shape.thin == TileShape::AlongRows && workers > 1 && batches * pieces == 1 &&
                  blocks >= workers &&
                  (blocks % workers == 0 || blocks >= int64_t{4} * workers ||
                   step.n * byteSize(step.b.type) < workers * streamBytes / 2);
    slots = splitsDepth ? blocks : workers;
    if (!splitsDepth && batches % workers != 0)
      pieces = roundUp(pieces, workers);
    columns = roundUp(divideUp(step.n, pieces), step.shape.width);
    pitch = columns + 64 / item;
    aPitch = roundUp(splitsDepth ? 1 : step.k, productBlockLimit) + 64 / item;
    packsA = step.a.type != step.type || !step.a.isStrided();
    bytes = roundUp((2 * rows * pitch + (packsA ? step.m * aPitch : 0)) * item, 256);
  }

  int64_t item;
  int64_t rows;
  int64_t batches;
  int workers;
  /// Each task is a block of the inner dimension, not some columns, and has a slot of its own.
  bool splitsDepth;
  int64_t slots;
  /// Of one task.
  int64_t columns;
  int64_t pitch;
  int64_t aPitch;
  bool packsA;
  /// Each slot has the sums, those of one block, and then packed A.
  int64_t bytes;
};

class ThinBlock {
public:
  ThinBlock(const MatmulStep &step, const Shares &shares, const StepContext &context, int64_t task,
            int64_t slot)
      : step(step), shares(shares), context(context),
        batch(task / divideUp(step.n, shares.columns)),
        column(task % divideUp(step.n, shares.columns) * shares.columns),
        columns(std::min(shares.columns, step.n - column)),
        a(matrixOf(step, context.buffers, 0, batch)), b(matrixOf(step, context.buffers, 1, batch)),
        sums(context.scratch + slot * shares.bytes),
        chains(sums + shares.rows * shares.pitch * shares.item) {}

  /// Sums over the inner dimension from `begin`, where a block starts, up to `end`.
  void compute(int64_t begin, int64_t end) {
    if (shares.packsA) {
      char *packed = chains + (chains - sums);
      for (int64_t from = begin; from < end; from += productBlockLimit)
        pack({packed + (from - begin) * item, step.type, productBlockLimit, shares.aPitch, 0,
              step.m, from, std::min(productBlockLimit, end - from)},
             step.a, a);
      a = packed - begin * item;
      aRowBytes = shares.aPitch * item;
      aColumnBytes = item;
    }
    if (step.shape.thin == TileShape::AlongColumns)
      readColumns();
    else
      readRows(begin, end);
  }

  /// Adds sums that are laid out as its own.
  void add(const char *others) {
    step.type == DType::Float32 ? addAs<float>(others) : addAs<double>(others);
  }

  void finish() {
    int64_t last = (columns - 1) / width * width;
    for (int64_t row = 0; row < step.m && columns % width != 0; ++row) {
      char *place = sums + (row * shares.pitch + last) * item;
      std::memmove(place, place + (last + width - columns) * item, (columns - last) * item);
    }
    Tile finished{.rowBegin = batch * step.m,
                  .rowEnd = (batch + 1) * step.m,
                  .columnBegin = column,
                  .columnEnd = column + columns,
                  .scratch = sums,
                  .pitch = shares.pitch};
    step.epilogue.code->tile(context.buffers, step.epilogue.parameters.data(), &finished);
  }

private:
  void readColumns() {
    tile.bStride = step.b.columnStride * stored;
    thin.stepsLeft = INT64_MAX;
    for (int64_t j = 0; j < columns; j += width) {
      tile.ahead = b + (column + j + width) * tile.bStride;
      for (int64_t from = 0; from < step.k; from += depth)
        multiply(column + std::min(j, columns - width), from, std::min(depth, step.k - from),
                 sums + j * item, from == 0 ? ProductTile::Overwrite : ProductTile::Accumulate);
    }
  }

  void readRows(int64_t begin, int64_t last) {
    tile.bStride = step.b.rowStride * stored;
    tile.columns = columns;
    for (int64_t from = begin; from < last; from += depth) {
      int64_t end = std::min(from + depth, last);
      for (int64_t p = from; p < end; p += band) {
        aimAhead(p);
        multiply(column, p, std::min(band, end - p), from == begin ? sums : chains,
                 p == from ? ProductTile::Overwrite : ProductTile::Resume);
      }
      if (from > begin)
        add(chains);
    }
  }

  /// Says what the band that starts at row `p` prefetches. Memory is fastest when it is read in
  /// several long streams at once, so each row of the band keeps one going.
  void aimAhead(int64_t p) {
    constexpr int64_t lead = 256;
    int64_t bytes = columns * stored;
    // Past its end, B may have no pages, or be another thread's.
    int64_t end = shares.slots == shares.workers && shares.splitsDepth
                      ? std::min(roundUp(p + 1, depth), step.k)
                      : step.k;
    auto aim = [&](int64_t row, int64_t stride, int64_t perColumn) {
      tile.ahead = b + row * tile.bStride + column * stored;
      tile.aheadStride = stride;
      thin.aheadPerColumn = perColumn;
    };
    // Several streams of short rows start far ahead, which a small matrix has no room for. And
    // bytes take so long to widen that one stream keeps up.
    if (bytes == tile.bStride && bytes < longRow &&
        (stored == 1 || step.k * bytes < 2 * band * streamBytes)) {
      int64_t next =
          p + roundUp(divideUp(stored == 1 ? streamBytes : streamBytes / 2, bytes), band);
      return aim(next < end || batch + 1 < shares.batches ? next : p, width * stored,
                 band * stored);
    }
    // A stretch of rows is fetched as `band` streams, while the stretch before is multiplied.
    int64_t rows = bytes == tile.bStride ? std::max<int64_t>(streamBytes / bytes, 1) : 1;
    int64_t next = (p / band / rows + 1) * rows * band;
    if (bytes >= longRow || next >= end) {
      aim(p, tile.bStride, stored);
      tile.ahead += lead;
      return;
    }
    aim(next + p / band % rows, rows * tile.bStride, stored);
    // Rows that are a power of two apart would evict those in use, in the same columns.
    tile.ahead -= bytes >= 4 * lead ? lead : 0;
  }

  template <typename T> void addAs(const char *others) {
    int64_t count = roundUp(columns, width);
    for (int64_t row = 0; row < step.m; ++row) {
      T *total = reinterpret_cast<T *>(sums) + row * shares.pitch;
      std::transform(total, total + count, reinterpret_cast<const T *>(others) + row * shares.pitch,
                     total, std::plus());
    }
  }

  /// All rows by the columns that the tile takes from `first` on, over `count` of the inner
  /// dimension.
  void multiply(int64_t first, int64_t from, int64_t count, char *c, ProductTile::Mode mode) {
    tile.b = b + (from * step.b.rowStride + first * step.b.columnStride) * stored;
    tile.depth = count;
    tile.mode = mode;
    tile.aStride = aColumnBytes;
    auto before = std::pair(tile.ahead, thin.stepsLeft);
    for (int64_t i = 0; i < step.m; i += step.shape.height) {
      std::tie(tile.ahead, thin.stepsLeft) = before;
      tile.a = a + i * aRowBytes + from * aColumnBytes;
      // Rows past the edge repeat the last one, and their sums are never read.
      for (int64_t r = 1; r < step.shape.height; ++r)
        tile.aRowOffsets[r] = std::min(r, step.m - i - 1) * aRowBytes;
      tile.c = c + i * shares.pitch * item;
      step.product->tile(nullptr, nullptr, reinterpret_cast<const Tile *>(&thin));
    }
  }

  const MatmulStep &step;
  const Shares &shares;
  const StepContext &context;
  int64_t item = shares.item;
  int64_t stored = byteSize(step.b.type);
  int64_t width = step.shape.width;
  int64_t depth = productBlockDepth(step.k);
  int64_t batch;
  int64_t column;
  int64_t columns;
  const char *a;
  const char *b;
  int64_t aRowBytes = step.a.rowStride * item;
  int64_t aColumnBytes = step.a.columnStride * item;
  char *sums;
  char *chains;
  ThinTile thin{.product = {.cStride = shares.pitch * item},
                .passesThrough = step.thinBytes > mostCachedBytes(context.threads)};
  ProductTile &tile = thin.product;
};

} // namespace

int64_t thinScratchBytes(const MatmulStep &step, int threads) {
  Shares shares(step, threads);
  return shares.slots * shares.bytes;
}

void multiplyThin(const MatmulStep &step, const StepContext &context) {
  Shares shares(step, context.threads);
  if (!shares.splitsDepth)
    return parallelFor(shares.batches * divideUp(step.n, shares.columns), shares.workers,
                       [&](int64_t task, int worker) {
                         ThinBlock block(step, shares, context, task, worker);
                         block.compute(0, step.k);
                         block.finish();
                       });
  int64_t depth = productBlockDepth(step.k);
  parallelFor(shares.slots, shares.workers, [&](int64_t slot, int) {
    ThinBlock(step, shares, context, 0, slot)
        .compute(slot * depth, std::min((slot + 1) * depth, step.k));
  });
  ThinBlock first(step, shares, context, 0, 0);
  for (int64_t slot = 1; slot < shares.slots; ++slot)
    first.add(context.scratch + slot * shares.bytes);
  first.finish();
}

} // namespace oblea::rt
