// The routines that send each element of a source to the place that an index names.
//
// Their buffers are the base (but not for `scatterAdd`), the source, the indices and the result. A
// negative index counts from the end, and one that is still outside counts as the nearest inside.
#pragma once

#include "runtime/plan/Steps.h"

namespace oblea::rt {

[[gnu::always_inline]] inline int64_t placeOf(int64_t index, int64_t extent) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(extent)) [[likely]]
    return index;
  return index < 0 ? std::max<int64_t>(index + extent, 0) : extent - 1;
}

/// A step sends `outer` slabs of `count` rows to as many of `extent` rows.
struct ScatterSizes {
  explicit ScatterSizes(const RoutineStep &step)
      : hasBase(step.extents.size() == 4), count(step.extents[hasBase]),
        extent(step.extents.back()), outer(step.outer), inner(step.inner),
        sharesIndices(step.sharesIndices), movesRows(sharesIndices || inner == 1) {}

  bool hasBase;
  int64_t count;
  int64_t extent;
  int64_t outer;
  int64_t inner;
  bool sharesIndices;
  /// A row has one index, not one for each element.
  bool movesRows;
};

/// Makes the result a copy of the base, or else zeros.
void startScatter(const RoutineStep &step, const StepContext &context);

/// Each element of the source replaces one of the base, in order.
void scatter(const RoutineStep &step, const StepContext &context);

/// For a copy of some `picked` elements.
void copyToPositions(const CopyStep &step, const StepContext &context);

/// Sums what each place is sent, in order and in float64, and adds that to the base if there is
/// one. Threads share the places, so their number moves no bit.
void scatterSums(const RoutineStep &step, const StepContext &context);
int64_t scatterSumsScratchBytes(const RoutineStep &step, int threads);

} // namespace oblea::rt
