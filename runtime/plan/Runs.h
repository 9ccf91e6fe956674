// Each position of a line as often as its count says, which for a mask gives those that are true.
#pragma once

#include "runtime/plan/Steps.h"

namespace oblea::rt {

/// The step's extents are those of the counts and of the result.
void expandRuns(const RoutineStep &step, const StepContext &context);

} // namespace oblea::rt
