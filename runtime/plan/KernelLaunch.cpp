// Hands the tiles of a generated kernel to the threads.
#include "runtime/plan/Steps.h"
#include "runtime/system/SmallBuffer.h"
#include "runtime/system/ThreadPool.h"

namespace oblea::rt {
namespace {

/// A batch has to stay in the L1 cache.
int64_t batchRowsOf(const Tiling &tiling) {
  return tiling.rows == 1 ? 1 : std::clamp<int64_t>(1024 / tiling.columns, 1, Tile::largestBatch);
}

bool needsScratch(const KernelStep &step) {
  return step.totals + step.columnTotals + step.scratchRows + step.workspace != 0;
}

/// The scratch memory of one launch, in slots.
struct ScratchMap {
  ScratchMap(const KernelStep &step, int64_t rowTiles, int64_t columnTiles, int workers)
      : rowTiles(rowTiles), columnTiles(columnTiles),
        // Kernels touch whole vectors of these rows, and the odd 64 keep rows from sharing sets.
        pitch(roundUp(step.tiling.columns, 64) + 64),
        columnTotals(roundUp(step.tiling.groups * rowTiles * columnTiles * step.totals, 32)),
        rows(columnTotals + step.tiling.groups * rowTiles * step.columnTotals * pitch),
        batchRows(batchRowsOf(step.tiling)), workspace(step.scratchRows * batchRows * pitch),
        perWorker(workspace + step.workspace), end(rows + workers * perWorker) {}

  int64_t rowTiles;
  int64_t columnTiles;
  int64_t pitch;
  int64_t columnTotals;
  int64_t rows;
  int64_t batchRows;
  int64_t workspace;
  int64_t perWorker;
  int64_t end;
};

/// Without rows or columns there is still one tile, in which sums start.
void runTiles(const KernelStep &step, const StepContext &context, const int64_t *parameters,
              const Tiling &tiling, int workers) {
  const KernelCode &code = *step.code;
  char *const *buffers = context.buffers;
  auto countTiles = [](int64_t extent, int64_t perTile) {
    return extent <= perTile ? 1 : divideUp(extent, perTile);
  };
  ScratchMap map(step, countTiles(tiling.rows, tiling.rowsPerTile),
                 countTiles(tiling.columns, tiling.columnsPerTile), workers);
  int64_t tiles = code.tile ? tiling.groups * map.rowTiles * map.columnTiles : 0;
  auto *slots = reinterpret_cast<Slot *>(context.scratch);
  auto columnTotalsOf = [=, &step](int64_t rowTile) {
    return step.columnTotals ? slots + map.columnTotals + rowTile * step.columnTotals * map.pitch
                             : nullptr;
  };

  // By value, so that a worker finds what it needs in one place.
  auto runTile = [=, &step, &code](int64_t index, int worker) {
    int64_t rowTile = index == 0 ? 0 : index / map.columnTiles;
    int64_t group = rowTile == 0 ? 0 : rowTile / map.rowTiles;
    int64_t row = (rowTile - group * map.rowTiles) * tiling.rowsPerTile;
    int64_t column = (index - rowTile * map.columnTiles) * tiling.columnsPerTile;
    Slot *rows = map.perWorker ? slots + map.rows + worker * map.perWorker : nullptr;
    Tile tile{.group = group,
              .rowBegin = row,
              .rowEnd = std::min(row + tiling.rowsPerTile, tiling.rows),
              .columnBegin = column,
              .columnEnd = std::min(column + tiling.columnsPerTile, tiling.columns),
              .totals = slots + index * step.totals,
              .columnTotals = columnTotalsOf(rowTile),
              .scratch = reinterpret_cast<char *>(rows),
              .pitch = map.pitch,
              .batchRows = map.batchRows,
              .streaming = step.streaming,
              .workspace = rows + map.workspace,
              .bandRows = step.bandRows,
              .bandPitch = step.bandPitch,
              .transpose = transpose,
              .rowsPerBlock =
                  sumsColumnsInBlocks(tiling.rows, tiling.columns) ? rowsPerColumnBlock : 1};
    code.tile(buffers, parameters, &tile);
  };
  if (tiles == 1)
    runTile(0, 0);
  else
    parallelFor(tiles, workers, runTile);

  if (code.finishColumns) {
    constexpr int64_t width = 512;
    int64_t pieces = divideUp(tiling.columns, width);
    bool large = map.rows - map.columnTotals >= 32768;
    parallelFor(tiling.groups * pieces, large ? workers : 1, [&](int64_t index, int) {
      int64_t column = index % pieces * width;
      Tile tile{.group = index / pieces,
                .columnBegin = column,
                .columnEnd = std::min(column + width, tiling.columns),
                .count = map.rowTiles,
                .columnTotals = columnTotalsOf(index / pieces * map.rowTiles),
                .pitch = map.pitch};
      code.finishColumns(context.buffers, parameters, &tile);
    });
  }
  if (code.finishTotals) {
    Tile tile{.count = tiles, .totals = slots};
    code.finishTotals(context.buffers, parameters, &tile);
  }
}

/// A reduction gets the tiles that it would have on a tensor of these lengths.
void runWithinLimits(const KernelStep &step, const StepContext &context) {
  SmallBuffer<int64_t, 64> parameters(step.parameters.size());
  limitParameters(step, context.buffers, parameters.data());
  Tiling tiling{1, 1, 1, step.tiling.rowsPerTile, step.tiling.columnsPerTile};
  for (int64_t axis = 0, last = std::ssize(step.limits) - 1; axis <= last; ++axis)
    (axis == last            ? tiling.columns
     : axis < step.groupAxes ? tiling.groups
                             : tiling.rows) *=
        lengthOf(step.limits[axis], step.parameters[axis], context.buffers);
  int64_t points = tiling.groups * tiling.rows * tiling.columns;
  if (step.totals && points != 0)
    tiling = totalTiling(tiling.rows, tiling.columns);
  else if (step.columnTotals && points != 0)
    tiling.rowsPerTile = rowsPerColumnTile(tiling.rows, tiling.columns);
  else if (step.totals || step.columnTotals)
    tiling.rowsPerTile = std::max<int64_t>(tiling.rows, 1);
  if (step.totals && points == 0)
    tiling.columnsPerTile = std::max<int64_t>(tiling.columns, 1);
  runTiles(step, context, parameters.data(), tiling,
           step.parallel && points >= step.fewestShared ? context.threads : 1);
}

} // namespace

void limitParameters(const KernelStep &step, char *const *buffers, int64_t *parameters) {
  std::ranges::copy(step.parameters, parameters);
  for (size_t axis = 0; axis < step.limits.size(); ++axis)
    parameters[axis] = std::max<int64_t>(lengthOf(step.limits[axis], parameters[axis], buffers), 1);
}

int64_t scratchBytes(const KernelStep &step, int threads) {
  if (!needsScratch(step))
    return 0;
  const Tiling &tiling = step.tiling;
  int64_t rowTiles = std::max<int64_t>(tiling.rowTiles(), 1);
  int64_t columnTiles = tiling.columnTiles();
  // Less of a tensor can have more tiles.
  if (!step.limits.empty()) {
    rowTiles = std::min(mostRowTiles,
                        step.totals ? tiling.rows : divideUp(tiling.rows, fewestRowsPerColumnTile));
    columnTiles = std::min(mostColumnTiles, divideUp(tiling.columns, elementsPerTile));
  }
  return ScratchMap(step, rowTiles, columnTiles, step.parallel ? threads : 1).end *
         static_cast<int64_t>(sizeof(Slot));
}

std::optional<SingleTile> singleTileOf(const KernelStep &step, char *scratch) {
  const Tiling &tiling = step.tiling;
  const KernelCode &code = *step.code;
  bool isOne = tiling.groups == 1 && tiling.rows == tiling.rowsPerTile &&
               tiling.columns <= tiling.columnsPerTile &&
               step.columnTotals + step.scratchRows + step.workspace == 0;
  if (!step.limits.empty() || (code.tile && !isOne))
    return std::nullopt;
  return SingleTile{&code,
                    step.parameters.data(),
                    {.rowEnd = tiling.rows,
                     .columnEnd = tiling.columns,
                     .count = code.tile ? 1 : 0,
                     .totals = reinterpret_cast<Slot *>(scratch),
                     .batchRows = code.tile ? batchRowsOf(tiling) : 1,
                     .streaming = step.streaming}};
}

void run(const KernelStep &step, const StepContext &context) {
  if (!step.limits.empty())
    return runWithinLimits(step, context);
  // For a small kernel, finding its tiles would be a tenth of the call.
  if (std::optional<SingleTile> single = singleTileOf(step, context.scratch))
    return single->run(context.buffers);
  runTiles(step, context, step.parameters.data(), step.tiling, step.parallel ? context.threads : 1);
}

} // namespace oblea::rt
