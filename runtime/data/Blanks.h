// The weights of a model that is made only to be loaded. They are NaN until the file is read
// into them, so that nothing computed from them too early passes for a result.
#pragma once

#include "runtime/data/State.h"

namespace oblea::rt::data {

/// Gives a mark for `endBlanks`.
int64_t beginBlanks();
/// Needs `skipsDraws`. Fails with null.
Tensor *newBlank(DType type, Dims shape);
/// Fails unless each blank since the mark is among the parts, or is no longer in use.
bool endBlanks(int64_t mark, const std::vector<const StatePart *> &loaded);

} // namespace oblea::rt::data
