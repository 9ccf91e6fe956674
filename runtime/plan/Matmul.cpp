// Cache blocking and packing around a generated register tile.
//
// Each product is a chain of multiply-adds over one block of the inner dimension, and the blocks
// are added in order. The blocks depend on that dimension alone, so the bits do not depend on
// strides, packing, the epilogue or the threads.
#include "runtime/plan/DirectProduct.h"
#include "runtime/plan/LastColumns.h"
#include "runtime/plan/Panels.h"
#include "runtime/plan/Steps.h"
#include "runtime/plan/ThinProduct.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/system/Unaligned.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace oblea::rt {
namespace {

/// A packed block of B should take about half of a core's L2 cache.
constexpr int64_t packedBytes = 256 << 10;
constexpr int64_t tallestBlock = 1026;
constexpr int64_t smallestSharedWork = 1 << 17;

/// The smallest multiple of `unit` that cuts `extent` into at most `pieces`.
int64_t evenPiece(int64_t extent, int64_t pieces, int64_t unit) {
  return roundUp(divideUp(extent, pieces), unit);
}

/// Whether the tile could read the factor where it is.
bool isPlain(const MatrixOperand &factor, const MatmulStep &step) {
  return factor.type == step.type && factor.isStrided();
}

/// How the result is cut into blocks, and the scratch memory of each worker.
struct Blocking {
  Blocking(const MatmulStep &step, int threads)
      : item(byteSize(step.type)), depth(productBlockDepth(std::max<int64_t>(step.k, 1))),
        tiled(std::max<int64_t>(step.n - step.lastShape.height, 1)),
        batches(
            std::accumulate(step.batch.begin(), step.batch.end(), int64_t{1}, std::multiplies())) {
    int64_t height = step.shape.height;
    int64_t width = step.shape.width;
    double work = static_cast<double>(batches * roundUp(step.m, ProductTile::tallest)) *
                  static_cast<double>(roundUp(step.n, width)) * static_cast<double>(step.k + 8);
    workers = work >= smallestSharedWork ? threads : 1;
    bool nearRows = std::abs(step.b.rowStride) * item <= 512;
    bool isUsable = step.b.columnStride == 1 && isPlain(step.b, step);
    streamsB =
        !step.shape.sequential && isUsable && !nearRows && step.m <= 2 * ProductTile::tallest;
    // A panel of a block that does not fit the L1 cache is quicker to fetch again in one piece.
    bool repaysPacking =
        step.b.rowStride > width && step.m >= aStrip && depth * step.b.rowStride * item > 16 << 10;
    readsBInPlace = streamsB || (isUsable && nearRows && !repaysPacking);

    int64_t widest =
        streamsB ? 8192 / item : std::clamp(packedBytes / (depth * item), width, int64_t{1024});
    int64_t across = divideUp(tiled, widest / width * width);
    int64_t down = divideUp(step.m, tallestBlock);
    // Give each worker the same number of blocks. Splitting rows repeats the packing of B, and
    // splitting columns repeats the reading of A, so split the longer side.
    if (batches * across * down < int64_t{8} * workers && batches * across * down % workers != 0) {
      bool splitColumns = tiled >= 2 * width * workers && (across > 1 || 2 * tiled > step.m);
      int64_t &pieces = splitColumns ? across : down;
      pieces = roundUp(pieces, workers);
    }
    // Blocks are whole panels, so a few more of them may divide the columns more evenly.
    auto longestShare = [&](int64_t pieces) {
      return divideUp(batches * down * pieces, workers) *
             evenPiece(tiled, pieces, step.shape.width);
    };
    if (across > 1 && workers > 1)
      across = std::ranges::min({across, across + workers, across + int64_t{2} * workers}, {},
                                longestShare);
    // Where they cannot, each worker packs all of B for its share of the rows.
    if (workers > 1 && batches * down == 1 && step.m >= aStrip * workers &&
        7 * longestShare(across) * workers > 8 * tiled) {
      across = divideUp(tiled, (widest + width) / width * width);
      down = workers;
    }
    columns = evenPiece(tiled, across, width);
    rows = evenPiece(step.m, down, height);
    pitch = columns + 64 / item;
    aOffset = roundUp(depth * (readsBInPlace ? width : columns) * item, 256);
    aPitch = roundUp(depth, 64 / item) | 64 / item;
    lastOffset = aOffset + roundUp(aPitch * aStrip * item, 256);
    cOffset = lastOffset + LastColumns::scratchBytes(step, rows);
    bytes = cOffset + roundUp((streamsB         ? 2 * rows
                               : depth < step.k ? rows
                                                : height) *
                                  pitch * item,
                              256);
  }

  /// What `bytes` can be for a product that is no larger in any direction.
  static int64_t mostBytesWithin(const MatmulStep &step) {
    int64_t item = byteSize(step.type);
    int64_t depth = std::min(step.k, productBlockLimit) + 128;
    int64_t pitch = std::min<int64_t>(step.n, 2048) + step.shape.width + 64;
    int64_t rows = std::min(step.m, tallestBlock) + 4 * ProductTile::tallest;
    return roundUp((depth * (pitch + aStrip) + (rows + 2 * ProductTile::tallest) * pitch) * item,
                   256) +
           1024;
  }

  /// Rows of A that are packed at once when they are interleaved in memory.
  static constexpr int64_t aStrip = 8 * ProductTile::tallest;

  int64_t item;
  int64_t depth;
  /// The columns that are shared out. The last block also takes `LastColumns`.
  int64_t tiled;
  int64_t batches;
  int workers;
  /// With few rows, B is used too little to be worth packing, and is read once, in memory order.
  bool streamsB;
  bool readsBInPlace;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int64_t aPitch;
  /// Packed B comes first, then packed A, what `LastColumns` needs, and the sums so far.
  int64_t aOffset;
  int64_t lastOffset;
  int64_t cOffset;
  int64_t bytes;
};

/// One block of the result, computed by one worker.
template <typename T> class BlockProduct {
public:
  BlockProduct(const MatmulStep &step, const Blocking &blocking, const StepContext &context,
               int64_t task, int worker)
      : step(step), blocking(blocking), context(context) {
    int64_t across = divideUp(blocking.tiled, blocking.columns);
    int64_t down = divideUp(step.m, blocking.rows);
    column = task % across * blocking.columns;
    row = task / across % down * blocking.rows;
    batch = task / across / down;
    columns = std::min(blocking.columns, step.n - step.lastShape.height - column);
    rows = std::min(blocking.rows, step.m - row);
    matrixA = matrixOf(step, context.buffers, 0, batch);
    matrixB = matrixOf(step, context.buffers, 1, batch);
    char *scratch = context.scratch + worker * blocking.bytes;
    packedB = reinterpret_cast<T *>(scratch);
    packedA = reinterpret_cast<T *>(scratch + blocking.aOffset);
    sums = reinterpret_cast<T *>(scratch + blocking.cOffset);
    firstPacked = !blocking.readsBInPlace  ? 0
                  : step.shape.masksEdge() ? columns
                                           : columns / width * width;
    windows = copiedBytes(step)
                  ? context.scratch + blocking.workers * blocking.bytes + batch * copiedBytes(step)
                  : matrixB;
    if (step.last && task % across == across - 1)
      last.emplace(step, matrixA, matrixB, row, rows, scratch + blocking.lastOffset);
    else if (step.storesAsIs && !blocking.streamsB && columns % width == 0)
      result = reinterpret_cast<T *>(context.buffers[2]) + (batch * step.m + row) * step.n + column;
  }

  void compute() {
    if (step.k == 0) {
      std::fill_n(sums, height * blocking.pitch, T{});
      for (int64_t i = 0; i < rows; i += height)
        finishStrip(i, sums);
    }
    for (int64_t from = 0; from < step.k; from += blocking.depth) {
      int64_t depth = std::min(blocking.depth, step.k - from);
      packB(from, depth);
      if (blocking.streamsB)
        streamBlock(from, depth);
      // The strips bring A into the cache, unless there are none or they are finished at once.
      bool isFinal = from + depth == step.k;
      if (last && isFinal)
        last->multiply(from, depth);
      for (int64_t i = 0; i < rows; i += height) {
        bool direct = result && i + height <= rows;
        T *c = direct                                         ? result + i * step.n
               : blocking.streamsB || blocking.depth < step.k ? sums + i * blocking.pitch
                                                              : sums;
        if (!blocking.streamsB && columns != 0) {
          if (step.windows)
            fetchNextWindows(i, from + depth);
          ProductTile &tile = stripOfA(i, from, depth);
          tile.cStride = direct ? step.n * item : tile.cStride;
          multiplyStrip(tile, from, depth, 0, c,
                        from == 0               ? ProductTile::Overwrite
                        : step.shape.sequential ? ProductTile::Resume
                                                : ProductTile::Accumulate);
        }
        if (isFinal && !direct)
          finishStrip(i, c);
      }
      if (last && !isFinal)
        last->multiply(from, depth);
    }
  }

private:
  static constexpr int64_t item = sizeof(T);

  /// Of a plain factor: the element in the block's first row, or column, at this depth.
  const T *placeInA(int64_t depth) const {
    return reinterpret_cast<const T *>(matrixA) + row * step.a.rowStride +
           depth * step.a.columnStride;
  }
  const T *placeInB(int64_t depth) const {
    return reinterpret_cast<const T *>(matrixB) + depth * step.b.rowStride +
           column * step.b.columnStride;
  }

  void packB(int64_t from, int64_t depth) {
    if (firstPacked == columns || step.windows)
      return;
    // A row-major B is read in order, and fetched ahead, since its rows are pages apart.
    int64_t panel = width;
    bool isRowMajor = step.b.columnStride == 1 && isPlain(step.b, step);
    int64_t whole = isRowMajor ? columns / panel * panel : 0;
    for (int64_t p = 0; p < depth && firstPacked < whole; ++p) {
      const T *source = placeInB(from + p);
      T *to = packedB + p * panel;
      for (int64_t j = 0; j < whole; j += 64 / item)
        __builtin_prefetch(source + 4 * step.b.rowStride + j);
      for (int64_t j = 0; j < whole; j += panel)
        copyRow(to + j * depth, source + j, panel);
    }
    if (columns % panel != 0)
      std::fill_n(packedB + (columns / panel * panel - firstPacked) * depth, depth * panel, T{});
    for (int64_t j = whole, most = longestPackedSide / panel * panel; j < columns; j += most)
      pack({reinterpret_cast<char *>(packedB + (j - firstPacked) * depth), step.type, panel, panel,
            from, depth, column + j, std::min(most, columns - j)},
           step.b, matrixB);
  }

  /// A tile would wait for each of its rows in turn, so each strip fetches a share of the next
  /// block's: those from this depth on, or else those of the next columns.
  void fetchNextWindows(int64_t i, int64_t from) const {
    const char *first = windows + (column + (from < step.k ? 0 : columns)) * item;
    from = from < step.k ? from : 0;
    int64_t share = divideUp(blocking.depth, divideUp(rows, height));
    int64_t begin = std::min(from + i / height * share, step.k);
    prefetchRows(std::span(step.windows->rows).subspan(begin, std::min(share, step.k - begin)),
                 first, columns * item);
  }

  static void copyRow(T *to, const T *from, int64_t count) {
    int64_t done = 0;
    for (; done + 64 / item <= count; done += 64 / item)
      __builtin_memcpy_inline(to + done, from + done, 64);
    if (done < count)
      std::memcpy(to + done, from + done, (count - done) * item);
  }

  /// The columns of a transposed A would evict each other from the L1 cache.
  bool packsA() const {
    return !isPlain(step.a, step) ||
           (std::abs(step.a.columnStride) * item > 256 && !blocking.streamsB);
  }

  /// A tile that is set up for the rows of A from `i` on.
  ProductTile &stripOfA(int64_t i, int64_t from, int64_t depth) {
    const T *strip = nullptr;
    int64_t rowStride = step.a.rowStride;
    int64_t depthStride = step.a.columnStride;
    if (packsA()) {
      if (i % Blocking::aStrip == 0)
        pack({reinterpret_cast<char *>(packedA), step.type, blocking.aPitch, blocking.aPitch,
              row + i, std::min(Blocking::aStrip, rows - i), from, depth},
             step.a, matrixA);
      strip = packedA + i % Blocking::aStrip * blocking.aPitch;
      rowStride = blocking.aPitch;
      depthStride = 1;
    } else {
      strip = placeInA(from) + i * rowStride;
    }
    ProductTile &tile = argument;
    tile.depth = depth;
    tile.windows = step.windows && i == 0 ? windows : nullptr;
    tile.a = reinterpret_cast<const char *>(strip);
    tile.aStride = depthStride * item;
    tile.cStride = blocking.pitch * item;
    // Rows past the edge repeat the last one, and their sums are never read.
    for (int64_t r = 0; r < height; ++r)
      tile.aRowOffsets[r] = std::min(r, rows - i - 1) * rowStride * item;
    return tile;
  }

  /// Runs the tile across the columns, from row `p` on of the block of B that starts at `from`.
  void multiplyStrip(ProductTile &tile, int64_t from, int64_t blockDepth, int64_t p, T *c,
                     ProductTile::Mode mode) {
    tile.mode = mode;
    // The next strip of a row-major A is fetched while this one is multiplied.
    int64_t rowBytes = step.a.columnStride == 1 && !packsA() ? step.a.rowStride * item : 0;
    int64_t fetched = rowBytes != 0 ? 0 : height;
    for (int64_t j = 0; j < columns; j += width) {
      bool packed = j >= firstPacked;
      tile.b =
          packed
              ? reinterpret_cast<const char *>(packedB + (j - firstPacked) * blockDepth + p * width)
              : reinterpret_cast<const char *>(placeInB(from + p) + j);
      tile.bStride = (packed ? width : step.b.rowStride) * item;
      tile.windows = tile.windows ? windows + (column + j) * item : nullptr;
      if (tile.windows) {
        tile.rows = &step.windows->rows[from];
        tile.shown = &step.windows->shown[(column + j) / 8];
      }
      tile.c = reinterpret_cast<char *>(c + j);
      tile.columns = packed ? width : columns - j;
      tile.aheadStride = fetched < height ? rowBytes : 0;
      tile.ahead = tile.a + (height + fetched) * tile.aheadStride;
      fetched += step.shape.rowsAhead;
      (columns - j <= step.edgeWidth ? step.edge : step.product)
          ->tile(nullptr, nullptr, reinterpret_cast<const Tile *>(&tile));
    }
  }

  /// The same chains of multiply-adds, advanced by a few rows of B at a time.
  void streamBlock(int64_t from, int64_t depth) {
    constexpr int64_t band = 8;
    T *chains = from == 0 ? sums : sums + blocking.rows * blocking.pitch;
    for (int64_t p = 0; p < depth; p += band)
      for (int64_t i = 0; i < rows; i += height)
        multiplyStrip(stripOfA(i, from + p, std::min(band, depth - p)), from, depth, p,
                      chains + i * blocking.pitch,
                      p > 0 ? ProductTile::Resume : ProductTile::Overwrite);
    for (int64_t i = 0; from > 0 && i < rows; ++i)
      for (int64_t at = i * blocking.pitch; at < i * blocking.pitch + columns; ++at)
        sums[at] = sums[at] + chains[at];
  }

  void finishStrip(int64_t i, T *c) const {
    int64_t first = batch * step.m + row + i;
    if (last)
      last->copyTo(reinterpret_cast<char *>(c + columns), blocking.pitch, i,
                   std::min(height, rows - i));
    Tile finished{.rowBegin = first,
                  .rowEnd = first + std::min(height, rows - i),
                  .columnBegin = column,
                  .columnEnd = last ? step.n : column + columns,
                  .scratch = reinterpret_cast<char *>(c),
                  .pitch = blocking.pitch};
    step.epilogue.code->tile(context.buffers, step.epilogue.parameters.data(), &finished);
  }

  const MatmulStep &step;
  const Blocking &blocking;
  const StepContext &context;
  int64_t height = step.shape.height;
  int64_t width = step.shape.width;
  int64_t batch;
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
  /// Columns of B before this one are read where they are.
  int64_t firstPacked;
  const char *matrixA;
  const char *matrixB;
  /// What the offsets of a table of windows count from.
  const char *windows;
  T *packedA;
  T *packedB;
  T *sums;
  /// The block's place in the result, if tiles write there themselves.
  T *result = nullptr;
  std::optional<LastColumns> last;
  ProductTile argument{.aIsChained = step.a.isChained, .bIsChained = step.b.isChained};
};

/// Whether the product is one strip of one block, with nothing to pack.
bool isTiny(const MatmulStep &step) {
  constexpr int64_t widest = 256;
  return step.shape.masksEdge() && step.m <= step.shape.height && step.n <= widest && step.k != 0 &&
         step.k <= productBlockLimit && step.b.columnStride == 1 && step.batch.empty() &&
         isPlain(step.a, step) && isPlain(step.b, step);
}

/// For such a product, finding its blocks would take longer than the multiplication.
void multiplyTiny(const MatmulStep &step, const StepContext &context) {
  int64_t item = byteSize(step.type);
  int64_t pitch = step.n + step.shape.width;
  ProductTile tile{.depth = step.k,
                   .a = context.buffers[0] + step.a.offset * item,
                   .aStride = step.a.columnStride * item,
                   .bStride = step.b.rowStride * item,
                   .cStride = pitch * item,
                   .aIsChained = step.a.isChained,
                   .bIsChained = step.b.isChained};
  for (int64_t r = 1; r < step.shape.height; ++r)
    tile.aRowOffsets[r] = std::min(r, step.m - 1) * step.a.rowStride * item;
  for (int64_t j = 0; j < step.n; j += step.shape.width) {
    tile.b = context.buffers[1] + (step.b.offset + j) * item;
    tile.c = context.scratch + j * item;
    tile.columns = step.n - j;
    step.product->tile(nullptr, nullptr, reinterpret_cast<const Tile *>(&tile));
  }
  Tile finished{.rowEnd = step.m, .columnEnd = step.n, .scratch = context.scratch, .pitch = pitch};
  step.epilogue.code->tile(context.buffers, step.epilogue.parameters.data(), &finished);
}

void multiply(const MatmulStep &step, const StepContext &context) {
  if (step.shape.thin != TileShape::No)
    return multiplyThin(step, context);
  if (step.shape.direct)
    return multiplyDirect(step, context);
  if (isTiny(step))
    return multiplyTiny(step, context);
  Blocking blocking(step, context.threads);
  int64_t tasks = blocking.batches * divideUp(step.m, blocking.rows) *
                  divideUp(blocking.tiled, blocking.columns);
  if (copiedBytes(step))
    copyWindowRows(step, context.buffers, context.scratch + blocking.workers * blocking.bytes,
                   blocking.workers);
  parallelFor(tasks, blocking.workers, [&](int64_t task, int worker) {
    if (step.type == DType::Float32)
      BlockProduct<Unaligned<float>>(step, blocking, context, task, worker).compute();
    else
      BlockProduct<Unaligned<double>>(step, blocking, context, task, worker).compute();
  });
}

} // namespace

int64_t scratchBytes(const MatmulStep &step, int threads) {
  if (!step.limits.empty())
    return threads * Blocking::mostBytesWithin(step);
  if (step.shape.thin != TileShape::No)
    return thinScratchBytes(step, threads);
  if (step.shape.direct)
    return directScratchBytes(step, threads);
  if (isTiny(step))
    return step.shape.height * (step.n + step.shape.width) * byteSize(step.type);
  Blocking blocking(step, threads);
  return blocking.workers * blocking.bytes + blocking.batches * copiedBytes(step);
}

void run(const MatmulStep &step, const StepContext &context) {
  if (step.limits.empty())
    return multiply(step, context);
  MatmulStep part = step;
  limitParameters(step.epilogue, context.buffers, part.epilogue.parameters.data());
  const int64_t *limit = step.limits.data();
  auto shorten = [&](int64_t &extent) { extent = lengthOf(*limit++, extent, context.buffers); };
  std::ranges::for_each(part.batch, shorten);
  for (int64_t *extent : {&part.m, &part.n, &part.k})
    shorten(*extent);
  if (part.m != 0 && part.n != 0 && std::ranges::count(part.batch, 0) == 0)
    multiply(part, context);
}

} // namespace oblea::rt
