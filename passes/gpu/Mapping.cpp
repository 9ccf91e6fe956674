#include "passes/gpu/Mapping.h"

#include "passes/gpu/Tiles.h"

namespace oblea::gpu {
namespace {

using namespace ir;
using rt::divideUp;

/// Of a thread's registers, for its early loads.
constexpr int64_t mostEarlyBytes = 256;
/// A kernel that costs more is bound by arithmetic, and gains nothing from a copy for each strip.
constexpr int64_t costliestUnrolled = 160;

/// It reads other elements for each row and each column, whatever the other ops give.
bool isStreamed(Operation *op) {
  ArrayRef<int64_t> strides = stridesOf(op);
  return isa<LoadOp>(op) && op->getNumOperands() == 0 && strides.back() != 0 &&
         (strides.size() == 1 || strides[strides.size() - 2] != 0);
}

class Mapper {
public:
  explicit Mapper(KernelOp kernel)
      : kernel(kernel), stages(kernel), rank(std::ssize(kernel.getExtents())) {
    ArrayRef<int64_t> extents = kernel.getExtents();
    columns = extents.back();
    mapping.domain = {sizeOf(extents.take_front(kernel.getGroups())),
                      sizeOf(extents.drop_front(kernel.getGroups()).drop_back()), columns};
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
    if (folds(stages))
      shareFold();
    else if (combinesRows(stages) || stages.hasRowReduction)
      shareReduction();
    else if (isLarge)
      shareMap();
    else
      shareSmallMap();
    if (isLarge && share.lanes != Lanes::ByLength) {
      share.team = team;
      share.strips = std::min(share.strips, divideUp(columns, team * share.width));
      share.isRagged = limitsColumns(kernel) || columns % (team * share.width * share.strips) != 0;
      if (share.fastAxis < 0 && rank > 1 && !share.isRolled)
        share.rows = std::clamp<int64_t>(pointsPerThread() / (share.width * share.strips), 1, 4);
    }
    mapping.tiles = knownFormulas().tilesOf(mapping.domain, team, share, stages);
    hasLimits(kernel) ? sizeForAnyLengths() : sizeForShape();
    return mapping;
  }

private:
  void sizeForShape() {
    const auto &[groups, rows, length] = mapping.domain;
    const Tiles<int64_t> &tiles = mapping.tiles;
    bool isOneChunk = tiles.rowTiles == 1 && (folds(stages) || rows <= tiles.teams * rowsPerChunk);
    mapping.blocks = tiles.blocks;
    mapping.columnParts = isOneChunk ? 0 : tiles.rowTiles * groups * length;
  }

  /// Less of a tensor can have more tiles.
  void sizeForAnyLengths() {
    const auto &[groups, rows, length] = mapping.domain;
    const Tiles<int64_t> &tiles = mapping.tiles;
    int64_t rowTiles =
        combinesRows(stages) ? divideUp(rows, tiles.teams * fewestRowsPerTeam) : tiles.rowTiles;
    mapping.blocks = std::min(groups * rowTiles * tiles.columnTiles, 2 * mostPartials);
    mapping.columnParts =
        std::min(rowTiles * groups * length,
                 std::max(groups * length, mostPartials * std::min(length, longestWholeRow)));
  }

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
    team = share.threads;
  }

  /// The columns that each thread adds depend on the length of a row alone.
  void shareReduction() {
    bool isEven = columns % share.width == 0;
    share.lanes = limitsColumns(kernel)                     ? Lanes::ByLength
                  : isEven && isLarge                       ? Lanes::Wide
                  : isEven || columns <= longestAdjacentRow ? Lanes::Adjacent
                                                            : Lanes::Spread;
    share.strips = mostColumns / share.width;
    team = knownFormulas().reducingTeam(columns, share.width);
    int64_t widest = limitsColumns(kernel) ? std::min(columns, longestWholeRow) : columns;
    share.threads = std::max(knownFormulas().reducingTeam(widest, share.width), threadsPerBlock);
    share.splitsRows = stages.hasRowReduction && columns > longestWholeRow;
    share.isRolled = !isLarge || stages.cost > costliestUnrolled;
  }

  void shareSmallMap() {
    share.width = 1;
    team = knownFormulas().teamFor(columns, 1, 1, share.threads);
  }

  void shareMap() {
    auto isWholeStrips = [&](int64_t width) {
      return columns % width == 0 && !limitsColumns(kernel);
    };
    auto allWide = [&](int64_t width) {
      return isWholeStrips(width) &&
             llvm::all_of(accesses, [&](Operation *op) { return isWide(op, width); });
    };
    bool isNarrow =
        llvm::all_of(accesses, [](Operation *op) { return byteSize(elementAccessed(op)) <= 2; });
    int64_t count = pointsPerThread();
    share.fastAxis = transposedAxis();
    if (isNarrow && count >= 8 && allWide(8))
      share.width = 8;
    share.lanes = allWide(share.width) || (share.fastAxis >= 0 && isWholeStrips(share.width))
                      ? Lanes::Wide
                      : Lanes::Spread;
    share.strips = count / share.width;
    team = knownFormulas().teamFor(columns, share.width, count, share.threads);
    // With short teams, a warp takes several rows, and so whole sectors of a transposed tensor.
    if (share.fastAxis >= 0)
      team = std::min<int64_t>(team, share.lanes == Lanes::Wide ? 4 : 8);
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

  KernelOp kernel;
  KernelStages stages;
  Mapping mapping;
  Share &share = mapping.share;
  int64_t team = 1;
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

bool hasLimits(KernelOp kernel) {
  return kernel.getLimits() || llvm::any_of(kernel.getOps<ProductOp>(), [](ProductOp product) {
           return product.getLimits().has_value();
         });
}

bool limitsColumns(KernelOp kernel) {
  return kernel.getLimits() && kernel.getLimits()->back() >= 0;
}

std::string entryName(KernelOp kernel, StringRef name) {
  return (name + (hasLimits(kernel) ? "_within" : "")).str();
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
