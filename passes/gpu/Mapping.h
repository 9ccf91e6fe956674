// How a kernel's domain is laid over threads.
//
// A block takes one tile at a time. Its threads form teams, each of which takes every so-manieth
// row, and in which each thread holds a few strips of the row in its registers. The team's size and
// the tiles that matter to a reduction follow from the shape alone, so fusion moves no bits.
#pragma once

#include "passes/fusion/KernelStages.h"
#include "passes/gpu/ThreadBuilder.h"
#include "runtime/plan/Plan.h"

namespace oblea::gpu {

/// Where the lanes of a strip lie.
enum class Lanes : uint8_t {
  /// In consecutive columns, which are all inside the row or all past it, and can be one access.
  Wide,
  /// In consecutive columns, each an access of its own.
  Adjacent,
  /// A team apart, so that a warp's accesses are consecutive at any alignment.
  Spread,
  /// `Adjacent` or `Spread`, as in a reduction of rows of the length at which the kernel stops.
  ByLength,
};

/// What each thread takes at a time. A kernel's code depends on this.
struct Share {
  Lanes lanes = Lanes::Adjacent;
  /// The lanes in a strip, the strips in a row, and the rows.
  int64_t width = 4;
  int64_t strips = 1;
  int64_t rows = 1;
  /// With 0, the size of a team is a parameter.
  int64_t team = 0;
  int64_t threads = threadsPerBlock;
  /// Some strips can lie past the end of the row.
  bool isRagged = true;
  /// The strips share one copy of the code.
  bool isRolled = false;
  /// The rows are too long for a block, so each pass over them is a launch.
  bool splitsRows = false;
  /// If not -1, the axis along which neighbouring rows are taken.
  int64_t fastAxis = -1;

  std::string key() const;
};

/// What a kernel's code depends on, beyond its `KernelSignature`.
struct Variant {
  Share share;
  /// By input: it is a scalar of the prologue, and is passed by value.
  SmallVector<bool> byValue;
  /// The parameters are too many to pass, and are constants in the code.
  bool baked = false;
  /// So are the buffers, and it gets the address of a table of them.
  bool hasTable = false;
};

/// A team sums this many rows of a column in its registers, and then widens the sum.
constexpr int64_t rowsPerChunk = 32;
/// With fewer points, a kernel takes about as long as its launch. Its code is then short, and
/// serves most shapes.
constexpr int64_t manyPoints = 1 << 17;

KernelStages stagesOf(ir::KernelOp kernel, const Share &share);
bool folds(const KernelStages &stages);
inline bool combinesRows(const KernelStages &stages) {
  return !stages.totals.empty() || !stages.columns.empty();
}

/// Whether the kernel stops at some lengths, and whether one is that of its rows.
bool hasLimits(ir::KernelOp kernel);
bool limitsColumns(ir::KernelOp kernel);
/// That of a kernel with limits ends in `_within`.
std::string entryName(ir::KernelOp kernel, StringRef name);

/// The reductions of this extent that a pass ends.
SmallVector<ir::AccumulateOp> reductionsOf(const KernelStages::Pass &pass, ir::Extent extent);

/// Whether each strip of a load or a store is one aligned access, if its buffer is aligned.
bool isWide(Operation *access, int64_t width);
Type elementAccessed(Operation *access);

/// The loads that a thread starts before all other work on a row, so that they are in flight
/// together.
SmallVector<Operation *> earlyLoads(ArrayRef<KernelStages::Pass> passes, const Share &share);

} // namespace oblea::gpu
