// The stable order of each line of a tensor, with NaN last.
#pragma once

#include "runtime/plan/Steps.h"

namespace oblea::rt {

int64_t argsortScratchBytes(const RoutineStep &step, int threads);
void argsort(const RoutineStep &step, const StepContext &context);

/// The elements in that order.
int64_t sortScratchBytes(const RoutineStep &step, int threads);
void sortValues(const RoutineStep &step, const StepContext &context);

} // namespace oblea::rt
