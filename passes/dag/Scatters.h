#pragma once

#include "passes/dag/DagBuilder.h"

// Orders, runs, and which of several writes to one position wins, as operations of the DAG.
namespace oblea {

Value argsort(DagBuilder &dag, Value source, int64_t axis);
/// Short lines give an `oblea.concat` with a piece for each place.
Value sort(DagBuilder &dag, Value source, int64_t axis);
/// Whether the op gathers a tensor in its own order, which nothing else needs.
bool isSorting(Operation *op);

/// An `oblea.runs` whose rows have this length.
Value runs(DagBuilder &dag, Value counts, int64_t length);
/// The same, for a target without that routine.
Value runsBySums(DagBuilder &dag, Value counts, int64_t length);

/// For each index, whether no later one along the axis is equal. It broadcasts to their shape.
Value isLastOfItsIndex(DagBuilder &dag, Value indices, int64_t axis);

/// What an `oblea.scatter` gives, for a target without that routine.
Value scatterBySums(DagBuilder &dag, Value base, Value source, int64_t axis, Value indices);

/// A scatter whose indices differ along the axis, which spares its gradient a sort.
Value scatterDistinct(DagBuilder &dag, Value base, Value source, int64_t axis, Value indices);
/// Whether that built the op, or the op derives from one that it built.
bool hasDistinctIndices(ir::ScatterOp op);

} // namespace oblea
