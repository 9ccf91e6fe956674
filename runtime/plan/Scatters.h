// The routines that send each element of a source to the place that an index names.
//
// Their buffers are the base (but not for `scatterAdd`), the source, the indices and the result. A
// negative index counts from the end, and one that is still outside counts as the nearest inside.
#pragma once

#include "runtime/plan/Steps.h"

namespace oblea::rt {

/// Each element of the source replaces one of the base, in order.
void scatter(const RoutineStep &step, const StepContext &context);

/// For a copy of some `picked` elements.
void copyToPositions(const CopyStep &step, const StepContext &context);

/// Sums what each place is sent, in order and in float64, and adds that to the base if there is
/// one. Threads share the places, so their number moves no bit.
void scatterSums(const RoutineStep &step, const StepContext &context);
int64_t scatterSumsScratchBytes(const RoutineStep &step, int threads);

} // namespace oblea::rt
