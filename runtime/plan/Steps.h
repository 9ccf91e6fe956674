// Runs single steps of a plan on the CPU. None of these can fail: the executor sets aside the
// scratch memory that they ask for before the first step.
#pragma once

#include "runtime/plan/Plan.h"
#include "runtime/system/Unaligned.h"

#include <optional>

namespace oblea::rt {

struct StepContext {
  char *const *buffers;
  char *scratch;
  int threads;
};

/// For one of `Limits`.
inline int64_t lengthOf(int64_t limit, int64_t extent, char *const *buffers) {
  return limit < 0 ? extent
                   : std::clamp<int64_t>(*reinterpret_cast<Unaligned<int64_t> *>(buffers[limit]), 0,
                                         extent);
}
/// Copies a kernel's parameters, with its lengths for extents. Code divides by those, so 0
/// becomes 1.
void limitParameters(const KernelStep &step, char *const *buffers, int64_t *parameters);

/// The calls that make up a kernel which has just one tile.
struct SingleTile {
  const KernelCode *code;
  const int64_t *parameters;
  Tile whole;

  void run(char *const *buffers) const {
    if (code->tile)
      code->tile(buffers, parameters, &whole);
    if (code->finishTotals)
      code->finishTotals(buffers, parameters, &whole);
  }
};
std::optional<SingleTile> singleTileOf(const KernelStep &step, char *scratch);

int64_t scratchBytes(const KernelStep &step, int threads);
int64_t scratchBytes(const MatmulStep &step, int threads);
int64_t scratchBytes(const RoutineStep &step, int threads);

void run(const KernelStep &step, const StepContext &context);
void run(const MatmulStep &step, const StepContext &context);
void run(const RoutineStep &step, const StepContext &context);

/// `findRoutine`, less those of `oblea.matrix`, whose code is large.
const Routine *findPlainRoutine(std::string_view name);

} // namespace oblea::rt
