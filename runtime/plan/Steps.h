// Runs single steps of a plan on the CPU. None of these can fail: the executor sets aside the
// scratch memory that they ask for before the first step.
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea::rt {

struct StepContext {
  char *const *buffers;
  char *scratch;
  int threads;
};

int64_t scratchBytes(const KernelStep &step, int threads);
int64_t scratchBytes(const MatmulStep &step, int threads);
int64_t scratchBytes(const RoutineStep &step, int threads);

void run(const KernelStep &step, const StepContext &context);
void run(const MatmulStep &step, const StepContext &context);
void run(const RoutineStep &step, const StepContext &context);

} // namespace oblea::rt
