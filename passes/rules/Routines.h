#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea::rules {

/// What an `oblea.scatter` gives, for a target without that routine.
Value scatterBySums(DagBuilder &dag, Value base, Value source, int64_t axis, Value indices);

} // namespace oblea::rules
