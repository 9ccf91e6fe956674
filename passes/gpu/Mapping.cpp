#include "passes/gpu/Mapping.h"

#include "passes/gpu/ThreadBuilder.h"
#include "passes/loops/Accumulator.h"
#include "runtime/plan/Tiling.h"

namespace oblea::gpu {
namespace {

using namespace ir;
using rt::divideUp;

/// Enough to fill the largest GPUs, and few enough to be quickly combined.
constexpr int64_t mostPartials = 1024;

bool reduces(KernelOp kernel) { return !kernel.getOps<AccumulateOp>().empty(); }

} // namespace

KernelStages stagesOf(KernelOp kernel) { return KernelStages(kernel, 0); }

int64_t stripWidth(KernelOp kernel, const KernelStages &stages) {
  // Four columns are 16 bytes of float32. Narrower types take more, unless the order matters.
  bool narrow = llvm::all_of(*kernel.getBody(), [&](Operation &op) {
    if (!isa<LoadOp, StoreOp>(op) || stages.levelOf(&op) != KernelStages::PerPoint)
      return true;
    return (isa<LoadOp>(op) ? op.getResult(0) : op.getOperand(0))
               .getType()
               .getIntOrFloatBitWidth() <= 16;
  });
  return narrow && !reduces(kernel) && !stages.product && stages.cost < 200 ? 8 : 4;
}

KeptRows::KeptRows(const KernelStages &stages) {
  auto add = [&](Operation *op, Type type) {
    if (before.try_emplace(op, bytes).second)
      bytes += rt::byteSize(toDType(type));
  };
  for (const KernelStages::Pass &pass : stages.passes)
    for (Operation *op : pass.recalled)
      add(op, op->getResult(0).getType());
  for (AccumulateOp op : stages.columns)
    add(op, Accumulator::wideTypeOf(op));
}

Mapping mapKernel(KernelOp kernel, const KernelStages &stages) {
  ArrayRef<int64_t> extents = kernel.getExtents();
  int64_t groups = sizeOf(extents.take_front(kernel.getGroups()));
  int64_t rows = sizeOf(extents.drop_front(kernel.getGroups()).drop_back());
  int64_t columns = extents.back();
  int64_t width = stripWidth(kernel, stages);
  int64_t sweep = width * threadsPerBlock;
  bool folds = llvm::any_of(stages.columns, [](AccumulateOp op) { return isSequential(op); });

  auto covering = static_cast<int64_t>(llvm::PowerOf2Ceil(divideUp(columns, width)));
  int64_t team = folds ? threadsPerBlock : std::min(covering, threadsPerBlock);
  int64_t teams = threadsPerBlock / team;
  rt::Tiling tiling{groups, rows, columns, teams, columns};
  if (folds)
    tiling.rowsPerTile = rows;
  else if (!stages.totals.empty() || !stages.columns.empty())
    tiling.rowsPerTile = teams * std::max<int64_t>(8, divideUp(rows, teams * mostPartials));
  else if (!stages.hasRowReduction && rows * columns >= 4 * sweep * mostPartials &&
           columns <= sweep)
    tiling.rowsPerTile = 4 * teams;

  if (!stages.totals.empty()) {
    if (columns > rt::longestGpuTotalRow)
      tiling.columnsPerTile =
          rt::roundUp(divideUp(columns, divideUp(4 * mostPartials, tiling.rowTiles())), 4 * sweep);
  } else if (!stages.hasRowReduction) {
    bool plenty = stages.columns.empty() && rows * columns >= 4 * sweep * mostPartials;
    tiling.columnsPerTile = std::min(columns, plenty ? 4 * sweep : sweep);
  }
  int64_t pitch = rt::roundUp(tiling.columnsPerTile, sweep);
  return {team, tiling, pitch, pitch * KeptRows(stages).bytes};
}

} // namespace oblea::gpu
