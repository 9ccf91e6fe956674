#include "passes/gpu/Mapping.h"

#include "runtime/plan/Tiling.h"

namespace oblea::gpu {
namespace {

using namespace ir;
using rt::divideUp;

/// Of a row, in one thread.
constexpr int64_t mostColumns = 16;
constexpr int64_t longestWholeRow = 8192;
/// Enough to fill the largest GPUs, and few enough to be quickly combined.
constexpr int64_t mostPartials = 1024;
/// Of a thread's registers, for its early loads.
constexpr int64_t mostEarlyBytes = 256;
/// A kernel that costs more is bound by arithmetic, and gains nothing from a copy for each strip.
constexpr int64_t costliestUnrolled = 160;

int64_t powerOfTwoAbove(int64_t count) { return static_cast<int64_t>(llvm::PowerOf2Ceil(count)); }

/// It reads other elements for each row and each column, whatever the other ops give.
bool isStreamed(Operation *op) {
  ArrayRef<int64_t> strides = stridesOf(op);
  return isa<LoadOp>(op) && op->getNumOperands() == 0 && strides.back() != 0 &&
         (strides.size() == 1 || strides[strides.size() - 2] != 0);
}

/// A team has at least four threads, which fill two sectors of memory with float32.
int64_t teamFor(int64_t columns, int64_t width, int64_t perThread) {
  return std::max(powerOfTwoAbove(divideUp(columns, perThread)),
                  std::min<int64_t>(powerOfTwoAbove(divideUp(columns, width)), 4));
}

class Mapper {
public:
  explicit Mapper(KernelOp kernel) : stages(kernel), rank(std::ssize(kernel.getExtents())) {
    ArrayRef<int64_t> extents = kernel.getExtents();
    tiling.groups = sizeOf(extents.take_front(kernel.getGroups()));
    tiling.rows = sizeOf(extents.drop_front(kernel.getGroups()).drop_back());
    tiling.columns = columns = extents.back();
    points = sizeOf(extents);
    isLarge = points >= manyPoints;
    for (Operation &op : *kernel.getBody()) {
      if (isa<LoadOp, StoreOp>(op) && stages.levelOf(&op) == KernelStages::PerPoint)
        accesses.push_back(&op);
      if (isStreamed(&op))
        streamedBytes += byteSize(elementAccessed(&op));
    }
  }

  Mapping map() {
    bool combinesRows = !stages.totals.empty() || !stages.columns.empty();
    if (folds(stages))
      shareFold();
    else if (combinesRows || stages.hasRowReduction)
      shareReduction();
    else if (isLarge)
      shareMap();
    else
      shareSmallMap();
    tiling.columnsPerTile = mapping.team * share.width * share.strips;
    if (isLarge) {
      share.team = mapping.team;
      share.strips = std::min(share.strips, divideUp(columns, mapping.team * share.width));
      share.isRagged = columns % (mapping.team * share.width * share.strips) != 0;
      if (share.fastAxis < 0 && rank > 1 && !share.isRolled)
        share.rows = std::clamp<int64_t>(pointsPerThread() / (share.width * share.strips), 1, 4);
    }
    int64_t teams = share.threads / mapping.team;
    int64_t tiles = mostPartials * threadsPerBlock / share.threads;
    int64_t rowTiles = std::max<int64_t>(tiles / (tiling.groups * tiling.columnTiles()), 1);
    tiling.rowsPerTile = folds(stages) ? tiling.rows
                         : combinesRows
                             ? teams * std::max<int64_t>(divideUp(tiling.rows, teams * rowTiles), 4)
                             : teams * share.rows;
    mapping.blocks = tiling.groups * tiling.rowTiles() * tiling.columnTiles();
    if (!stages.totals.empty())
      mapping.blocks = std::min(mapping.blocks, 2 * mostPartials);
    return mapping;
  }

private:
  /// As many as keep the memory busy, if the registers and the size of the code allow.
  int64_t pointsPerThread() const {
    int64_t count = mostColumns;
    while (count > 4 &&
           (count * streamedBytes > mostEarlyBytes / 2 ||
            count * stages.cost > 4 * costliestUnrolled || points / count < manyPoints))
      count /= 2;
    return count;
  }

  void shareFold() {
    share.width = 1;
    mapping.team = share.threads;
  }

  /// The columns that each thread adds depend on the length of a row alone.
  void shareReduction() {
    bool isEven = columns % share.width == 0;
    share.lanes = isEven && isLarge          ? Lanes::Wide
                  : isEven || columns <= 512 ? Lanes::Adjacent
                                             : Lanes::Spread;
    share.strips = mostColumns / share.width;
    mapping.team =
        columns > longestWholeRow ? threadsPerBlock : teamFor(columns, share.width, mostColumns);
    share.threads = std::max(mapping.team, threadsPerBlock);
    share.splitsRows = stages.hasRowReduction && columns > longestWholeRow;
    share.isRolled = !isLarge || stages.cost > costliestUnrolled;
  }

  void shareSmallMap() {
    share.width = 1;
    mapping.team = std::min(powerOfTwoAbove(columns), share.threads);
  }

  void shareMap() {
    auto allWide = [&](int64_t width) {
      return columns % width == 0 &&
             llvm::all_of(accesses, [&](Operation *op) { return isWide(op, width); });
    };
    bool isNarrow =
        llvm::all_of(accesses, [](Operation *op) { return byteSize(elementAccessed(op)) <= 2; });
    int64_t count = pointsPerThread();
    share.fastAxis = transposedAxis();
    if (isNarrow && count >= 8 && allWide(8))
      share.width = 8;
    share.lanes = allWide(share.width) || (share.fastAxis >= 0 && columns % share.width == 0)
                      ? Lanes::Wide
                      : Lanes::Spread;
    share.strips = count / share.width;
    mapping.team = std::min(teamFor(columns, share.width, count), share.threads);
    // With short teams, a warp takes several rows, and so whole sectors of a transposed tensor.
    if (share.fastAxis >= 0)
      mapping.team = std::min<int64_t>(mapping.team, share.lanes == Lanes::Wide ? 4 : 8);
  }

  /// The axis along which an access is contiguous that is not along the last; or -1.
  int64_t transposedAxis() const {
    for (Operation *op : accesses) {
      ArrayRef<int64_t> strides = stridesOf(op);
      const int64_t *unit = llvm::find(strides, 1);
      if (std::abs(strides.back()) > 4 && unit != strides.end())
        return unit - strides.begin();
    }
    return -1;
  }

  KernelStages stages;
  Mapping mapping;
  Share &share = mapping.share;
  rt::Tiling &tiling = mapping.tiling;
  int64_t rank;
  int64_t columns;
  int64_t points;
  bool isLarge;
  /// The loads and stores of each point, and the bytes of the streamed ones.
  SmallVector<Operation *> accesses;
  int64_t streamedBytes = 0;
};

} // namespace

std::string Share::key() const {
  return rt::toString(std::array<int64_t, 10>{static_cast<int64_t>(lanes), width, strips, rows,
                                              team, threads, isRagged, isRolled, splitsRows,
                                              fastAxis});
}

Mapping mapKernel(KernelOp kernel) { return Mapper(kernel).map(); }

KernelStages stagesOf(KernelOp kernel, const Share &share) {
  return KernelStages(kernel, !share.splitsRows);
}

bool folds(const KernelStages &stages) {
  return llvm::any_of(stages.columns, [](AccumulateOp op) { return isSequential(op); });
}

SmallVector<AccumulateOp> reductionsOf(const KernelStages::Pass &pass, Extent extent) {
  SmallVector<AccumulateOp> found;
  for (Operation *part : pass.ops)
    if (auto op = dyn_cast<AccumulateOp>(part); op && op.getExtent() == extent)
      found.push_back(op);
  return found;
}

Type elementAccessed(Operation *access) {
  return (isa<StoreOp>(access) ? access->getOperand(0) : access->getResult(0)).getType();
}

bool isWide(Operation *access, int64_t width) {
  if (!isa<LoadOp, StoreOp>(access))
    return false;
  auto load = dyn_cast<LoadOp>(access);
  ArrayRef<int64_t> strides = stridesOf(access);
  return strides.back() == 1 &&
         (!load || (!load.getGuard() && static_cast<int64_t>(load.getOffset()) % width == 0)) &&
         llvm::all_of(strides.drop_back(), [&](int64_t stride) { return stride % width == 0; });
}

SmallVector<Operation *> earlyLoads(ArrayRef<KernelStages::Pass> passes, const Share &share) {
  SmallVector<Operation *> loads;
  // A larger block leaves each thread fewer registers.
  int64_t room = mostEarlyBytes * threadsPerBlock / std::max(share.threads, threadsPerBlock) /
                 (share.rows * share.strips * share.width);
  for (const KernelStages::Pass &pass : passes) {
    for (Operation *op : pass.ops) {
      if (!isStreamed(op) || llvm::is_contained(loads, op))
        continue;
      room -= std::max<int64_t>(byteSize(elementAccessed(op)), 4);
      if (room >= 0)
        loads.push_back(op);
    }
  }
  return loads;
}

} // namespace oblea::gpu
