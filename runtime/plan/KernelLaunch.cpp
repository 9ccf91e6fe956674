// Hands the tiles of a generated kernel to the threads.
#include "runtime/plan/Steps.h"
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
  ScratchMap(const KernelStep &step, int threads)
      : rowTiles(step.tiling.rowTiles()), columnTiles(step.tiling.columnTiles()),
        tiles(step.tiling.groups * rowTiles * columnTiles),
        // Kernels touch whole vectors of these rows, and the odd 64 keep rows from sharing sets.
        pitch(roundUp(step.tiling.columns, 64) + 64),
        columnTotals(roundUp(tiles * step.totals, 32)),
        rows(columnTotals + step.tiling.groups * rowTiles * step.columnTotals * pitch),
        batchRows(batchRowsOf(step.tiling)), workspace(step.scratchRows * batchRows * pitch),
        perWorker(workspace + step.workspace),
        end(rows + (step.parallel ? threads : 1) * perWorker) {}

  int64_t rowTiles;
  int64_t columnTiles;
  int64_t tiles;
  int64_t pitch;
  int64_t columnTotals;
  int64_t rows;
  int64_t batchRows;
  int64_t workspace;
  int64_t perWorker;
  int64_t end;
};

} // namespace

int64_t scratchBytes(const KernelStep &step, int threads) {
  if (!needsScratch(step))
    return 0;
  return ScratchMap(step, threads).end * static_cast<int64_t>(sizeof(Slot));
}

void run(const KernelStep &step, const StepContext &context) {
  const Tiling &tiling = step.tiling;
  const KernelCode &code = *step.code;
  char *const *buffers = context.buffers;
  const int64_t *parameters = step.parameters.data();
  // For a small elementwise kernel, the divisions below would be a tenth of the call.
  if (!needsScratch(step) && !code.finishTotals && tiling.rows == tiling.rowsPerTile &&
      tiling.columns <= tiling.columnsPerTile) {
    Tile tile{.rowEnd = tiling.rows,
              .columnEnd = tiling.columns,
              .batchRows = batchRowsOf(tiling),
              .streaming = step.streaming};
    return code.tile(buffers, parameters, &tile);
  }
  ScratchMap map(step, context.threads);
  auto *slots = reinterpret_cast<Slot *>(context.scratch);
  int workers = step.parallel ? context.threads : 1;
  auto columnTotalsOf = [=, &step](int64_t rowTile) {
    return step.columnTotals ? slots + map.columnTotals + rowTile * step.columnTotals * map.pitch
                             : nullptr;
  };

  // By value, so that a worker finds what it needs in one place.
  parallelFor(map.tiles, workers, [=, &step, &code, &tiling](int64_t index, int worker) {
    int64_t rowTile = index / map.columnTiles;
    int64_t row = rowTile % map.rowTiles * tiling.rowsPerTile;
    int64_t column = index % map.columnTiles * tiling.columnsPerTile;
    Slot *rows = map.perWorker ? slots + map.rows + worker * map.perWorker : nullptr;
    Tile tile{.group = rowTile / map.rowTiles,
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
              .transpose = transpose};
    code.tile(buffers, parameters, &tile);
  });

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
    Tile tile{.count = map.tiles, .totals = slots};
    code.finishTotals(context.buffers, parameters, &tile);
  }
}

} // namespace oblea::rt
