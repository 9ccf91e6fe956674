// Packs a plan's intermediate buffers into one arena.
#pragma once

#include "passes/plan/Planner.h"

namespace oblea {

/// Gives each `Arena` buffer its offset, and sets the arena's size. A buffer lives from the step
/// that writes it to the last that reads it; those in `keptToEnd` outlive all steps.
void packArena(rt::Plan &plan, const PlanOrigins &origins, ArrayRef<int32_t> keptToEnd);

} // namespace oblea
