// A product by the windows of a `Picture`, which are never unfolded. It is computed as its
// transpose: the tile's vectors run across the rows of A, which are the filters, and each of the
// tile's rows is a window, whose elements it reads one by one from a padded copy of the picture.
#pragma once

#include "runtime/plan/Steps.h"

namespace oblea::rt {

/// Than packing the windows. The step has its picture and its tile's shape.
bool isDirectFaster(const MatmulStep &step, int64_t lanes);

int64_t directScratchBytes(const MatmulStep &step, int threads);
void multiplyDirect(const MatmulStep &step, const StepContext &context);

} // namespace oblea::rt
