// Vectors of elements that do not lie side by side. Each of these takes a fraction of the time of
// the processor's gather instruction, which is left for the lanes that a mask chooses.
#pragma once

#include "passes/loops/LoopBuilder.h"

namespace oblea::cpu {

/// Reads `stride` vectors and drops all but every so many elements. `mask` may be null.
Value loadInterleaved(LoopBuilder &code, Value first, Type element, int64_t stride, int64_t lanes,
                      Value mask);
/// The elements at offsets that are known, shuffled out of whole vectors that lie between the
/// lowest and the highest. `take` gets each vector, after the number of its first element.
void loadPicked(LoopBuilder &code, Value base, Type element, ArrayRef<int64_t> offsets,
                int64_t lanes, llvm::function_ref<void(int64_t, Value)> take);
/// One load for each lane.
Value loadStrided(LoopBuilder &code, Value first, Type element, Value stride, int64_t lanes);
/// The same, or one for all if the indices follow each other. `mask` may be null, and else
/// holds in the first lane. The lanes that it leaves out get zeros or that lane's element.
Value loadIndexed(LoopBuilder &code, Value base, Type element, Value indices, Value mask);
/// Neighbours, of which the lanes that are left out may lie outside all memory.
Value loadGuarded(LoopBuilder &code, Value first, Type element, Value mask);

} // namespace oblea::cpu
