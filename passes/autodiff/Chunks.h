// Expands an `oblea.batch`. If the items' inner values are far larger than their results, and too
// large together, a loop takes the items a chunk at a time.
//
//   %y = oblea.batch (%sum) for %v in %items     =>     %y = oblea.repeat (%zeros, %start) {
//                                                         %sums = ... slice %items from %start
//                                                         oblea.update %y with %sums at (%start)
#pragma once

#include "passes/dag/Rebuild.h"

namespace oblea {

Rebuilt batchInChunks(DagBuilder &dag, Value variable, Value items, ArrayRef<Value> values);

} // namespace oblea
