// Packs a plan's intermediate buffers into one arena.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/plan/Plan.h"

namespace oblea {

/// Gives each `Arena` buffer its offset, and sets the arena's size. Those that are `readAtEnd`
/// outlive the steps.
void packArena(rt::Plan &plan, ArrayRef<int32_t> readAtEnd);

/// The buffers that the results are read from, once all steps are done.
SmallVector<int32_t> buffersReadAtEnd(const rt::Plan &plan);

struct ArenaBounds {
  /// With a place of its own for every buffer.
  int64_t unplanned = 0;
  /// The most that is alive at any step, which no placement can go below.
  int64_t lowest = 0;
};
ArenaBounds boundsOf(const rt::Plan &plan);

} // namespace oblea
