// The chains of multiply-adds and their blocks are those of Matmul.cpp, and so are the bits.
#include "runtime/plan/DirectProduct.h"

#include "runtime/plan/Panels.h"
#include "runtime/plan/Pictures.h"
#include "runtime/system/ThreadPool.h"

#include <cstring>
#include <numeric>

namespace oblea::rt {
namespace {

constexpr int64_t smallestSharedWork = 1 << 17;
/// Several pictures share a band only while their copies stay near the core.
constexpr int64_t mostCopiedBytes = 1 << 20;

/// How the windows are cut into bands, and the scratch memory of each worker. A band is a rectangle
/// of a picture, or several whole pictures. A task multiplies one band by one panel of filters.
struct Bands {
  Bands(const MatmulStep &step, int threads)
      : allPictures(std::reduce(step.batch.begin(), step.batch.end(), step.picture->count,
                                std::multiplies())),
        panels(divideUp(step.m, step.shape.width)) {
    const Picture &picture = *step.picture;
    double work =
        static_cast<double>(allPictures * picture.places()) * static_cast<double>(step.m * step.k);
    workers = work >= smallestSharedWork ? threads : 1;
    // Each band packs the filters anew, so bands shrink only to give all threads some tasks.
    constexpr int64_t fewestPlaces = Picture::placesInBand / 4;
    int64_t places = std::clamp(allPictures * picture.places() * panels / (int64_t{4} * workers),
                                fewestPlaces, Picture::placesInBand);
    across = divideUp(picture.across.places, picture.bandWidth);
    down = divideUp(picture.down.places, std::max<int64_t>(places / picture.bandWidth, 1));
    height = divideUp(picture.down.places, down);
    pictureBytes = picture.down.covered(height) * picture.lineBytes();
    bool sharesFilters =
        std::ranges::equal(step.a.batchStrides, step.batch, [](int64_t stride, int64_t extent) {
          return stride == 0 || extent == 1;
        });
    int64_t mostPictures = sharesFilters && across * down == 1
                               ? std::min(places / picture.places(), mostCopiedBytes / pictureBytes)
                               : 1;
    int64_t groups = divideUp(allPictures, std::max<int64_t>(mostPictures, 1));
    pictures = divideUp(allPictures, groups);
    count = groups * down * across;

    int64_t lineBytes = step.shape.width * byteSize(step.type);
    int64_t strips = roundUp(pictures * height * picture.bandWidth, step.shape.height);
    pitch = roundUp(strips, 16) + 16;
    panelOffset = roundUp(pictures * pictureBytes, 256);
    sumsOffset = panelOffset + productBlockLimit * lineBytes;
    finishedOffset = sumsOffset + strips * lineBytes;
    windowsOffset = finishedOffset + pitch * lineBytes;
    bytes =
        roundUp(windowsOffset + (strips + ProductTile::tallest) * int64_t{sizeof(int64_t)}, 256);
  }

  /// Of all matrices of the stack.
  int64_t allPictures;
  int64_t panels;
  int workers;
  /// The bands of one picture in each direction, and all of them.
  int64_t across;
  int64_t down;
  int64_t count;
  /// The most of one band.
  int64_t height;
  int64_t pictures;
  /// Of the copy of one picture's part.
  int64_t pictureBytes;
  /// Of a filter's row of finished sums, in elements.
  int64_t pitch;
  /// The copy comes first. Then follow the packed panel, the sums of each window, their transpose,
  /// and where each window starts in the copy.
  int64_t panelOffset;
  int64_t sumsOffset;
  int64_t finishedOffset;
  int64_t windowsOffset;
  int64_t bytes;
};

/// One band, in the scratch memory of one worker.
class Band {
public:
  Band(const MatmulStep &step, const Bands &bands, const StepContext &context, int64_t number,
       int worker)
      : step(step), bands(bands), context(context), x(number % bands.across * picture.bandWidth),
        y(number / bands.across % bands.down * bands.height),
        firstPicture(number / bands.across / bands.down * bands.pictures),
        scratch(context.scratch + worker * bands.bytes) {}

  void copy() const {
    int64_t *window = windows;
    for (int64_t i = 0; i < pictures; ++i) {
      auto [matrix, within] = std::div(firstPicture + i, picture.count);
      copyBand(picture, {x, y, width, height}, step.type,
               matrixOf(step, context.buffers, 1, matrix) + within * picture.move,
               scratch + i * bands.pictureBytes);
      for (int64_t line = 0; line < height; ++line)
        for (int64_t column = 0; column < width; ++column)
          *window++ = i * bands.pictureBytes + line * picture.down.stride * picture.lineBytes() +
                      column * picture.across.stride * item;
    }
    // Rows past the edge repeat the last one, and their sums are never read.
    std::fill(window, windows + roundUp(places, step.shape.height), window[-1]);
  }

  /// By the panel of filters that starts with number `first`. `filters` is the transpose of A.
  void multiply(const MatrixOperand &filters, int64_t first) const {
    const char *matrix = matrixOf(step, context.buffers, 0, firstPicture / picture.count);
    int64_t count = std::min(step.shape.width, step.m - first);
    int64_t blockDepth = productBlockDepth(step.k);
    if (count < step.shape.width)
      std::fill_n(panel, blockDepth * lineBytes, 0);
    for (int64_t from = 0; from < step.k; from += blockDepth) {
      int64_t depth = std::min(blockDepth, step.k - from);
      if (filters.type == step.type && filters.isStrided() && filters.rowStride == 1)
        transpose(panel, step.shape.width, matrix + (first * filters.columnStride + from) * item,
                  filters.columnStride, depth, count, item);
      else
        pack({panel, step.type, step.shape.width, step.shape.width, from, depth, first, count},
             filters, matrix);
      bool isFinal = from + depth == step.k;
      int64_t next = isFinal ? (first + count) * step.a.rowStride
                             : first * step.a.rowStride + (from + depth) * step.a.columnStride;
      multiplyBlock(from, depth, matrix + next * byteSize(step.a.type));
    }
    finish(first, count);
  }

private:
  /// The first strips fetch the filters that are packed next, which start at `ahead`.
  void multiplyBlock(int64_t from, int64_t depth, const char *ahead) const {
    ProductTile tile{.depth = depth,
                     .a = scratch,
                     .b = panel,
                     .bStride = lineBytes,
                     .cStride = lineBytes,
                     .mode = from == 0 ? ProductTile::Overwrite : ProductTile::Accumulate,
                     .aIsChained = step.b.isChained,
                     .bIsChained = step.a.isChained,
                     .aheadStride = step.a.rowStride * byteSize(step.a.type),
                     .taps = &picture.taps[from]};
    // The last strips are one row shorter, where that leaves none with rows to spare.
    int64_t spare = roundUp(places, step.shape.height) - places;
    int64_t firstShort = places - spare * (step.shape.height - 1);
    for (int64_t i = 0, fetched = 0; i < places; fetched += step.shape.rowsAhead) {
      bool isShort = step.edge && firstShort >= 0 && i >= firstShort;
      int64_t rows = step.shape.height - isShort;
      std::memcpy(tile.aRowOffsets.data(), windows + i, ProductTile::tallest * sizeof(int64_t));
      tile.c = sums + i * lineBytes;
      tile.ahead =
          ahead + std::min(fetched, step.shape.width - step.shape.rowsAhead) * tile.aheadStride;
      (isShort ? step.edge : step.product)
          ->tile(nullptr, nullptr, reinterpret_cast<const Tile *>(&tile));
      i += rows;
    }
  }

  void finish(int64_t first, int64_t count) const {
    char *finished = scratch + bands.finishedOffset;
    transpose(finished, bands.pitch, sums, step.shape.width, count, places, item);
    // Whole lines follow each other in the result.
    int64_t run = width == picture.across.places ? width * height : width;
    for (int64_t i = 0; i < places; i += run) {
      auto [matrix, within] = std::div(firstPicture + i / (width * height), picture.count);
      int64_t row = matrix * step.m + first;
      int64_t column =
          within * picture.places() + (y + i / width % height) * picture.across.places + x;
      Tile tile{.rowBegin = row,
                .rowEnd = row + count,
                .columnBegin = column,
                .columnEnd = column + run,
                .scratch = finished + i * item,
                .pitch = bands.pitch};
      step.epilogue.code->tile(context.buffers, step.epilogue.parameters.data(), &tile);
    }
  }

  const MatmulStep &step;
  const Picture &picture = *step.picture;
  const Bands &bands;
  const StepContext &context;
  int64_t item = byteSize(step.type);
  int64_t lineBytes = step.shape.width * item;
  /// Of its first window.
  int64_t x;
  int64_t y;
  int64_t firstPicture;
  int64_t width = std::min(picture.bandWidth, picture.across.places - x);
  int64_t height = std::min(bands.height, picture.down.places - y);
  int64_t pictures = std::min(bands.pictures, bands.allPictures - firstPicture);
  int64_t places = pictures * height * width;
  char *scratch;
  char *panel = scratch + bands.panelOffset;
  char *sums = scratch + bands.sumsOffset;
  int64_t *windows = reinterpret_cast<int64_t *>(scratch + bands.windowsOffset);
};

MatrixOperand transposed(MatrixOperand factor) {
  auto swap = [](auto &matrix) {
    std::swap(matrix.rowStride, matrix.columnStride);
    std::swap(matrix.rowJumps, matrix.columnJumps);
  };
  swap(factor);
  std::ranges::for_each(factor.pads, swap);
  return factor;
}

} // namespace

bool isDirectFaster(const MatmulStep &step, int64_t lanes) {
  // The costs are for one element of B, in the time of one multiply-add in a vector.
  constexpr double transposing = 8;
  double unfolding = step.b.pads.empty() && step.b.columnStride == 1 ? 4 : 12;
  Bands bands(step, 1);
  auto places = static_cast<double>(bands.pictures * bands.height * step.picture->bandWidth);
  // The filters are transposed for each band, and then the sums. The other way reads A once too.
  double share =
      1 / static_cast<double>(step.k) +
      std::max(1 / places - 1 / static_cast<double>(std::min(step.n, Picture::placesInBand / 2)),
               0.0);
  // A tile of one vector waits for its sums almost as long as one of two works.
  int64_t rows = roundUp(step.m, std::max(step.shape.width, 2 * lanes));
  return static_cast<double>(rows) + transposing * static_cast<double>(step.m) * share <=
         static_cast<double>(roundUp(step.m, ProductTile::tallest)) + unfolding;
}

int64_t directScratchBytes(const MatmulStep &step, int threads) {
  Bands bands(step, threads);
  return bands.workers * bands.bytes;
}

void multiplyDirect(const MatmulStep &step, const StepContext &context) {
  Bands bands(step, context.threads);
  MatrixOperand filters = transposed(step.a);
  // A worker's tasks mostly follow each other, so it seldom has to copy a band that another has.
  std::array<int64_t, maxThreads> copied;
  std::fill_n(copied.data(), bands.workers, -1);
  parallelFor(bands.count * bands.panels, bands.workers, [&](int64_t task, int worker) {
    auto [number, panel] = std::div(task, bands.panels);
    Band band(step, bands, context, number, worker);
    if (std::exchange(copied[worker], number) != number)
      band.copy();
    band.multiply(filters, panel * step.shape.width);
  });
}

} // namespace oblea::rt
