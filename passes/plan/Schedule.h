// Which steps of a plan depend on which, and how they could run side by side.
#pragma once

#include "runtime/Plan.h"

namespace oblea {

constexpr int32_t mostStreams = 4;

/// Fills in `plan.schedule` and `plan.criticalPath`. Buffers must have their places.
void schedule(rt::Plan &plan);

} // namespace oblea
