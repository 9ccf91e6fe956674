// A product of a few rows by a large matrix, which takes as long as reading that matrix does.
#pragma once

#include "runtime/plan/Steps.h"

namespace oblea::rt {

int64_t thinScratchBytes(const MatmulStep &step, int threads);
void multiplyThin(const MatmulStep &step, const StepContext &context);

} // namespace oblea::rt
