// The memory through which one launch of a reduction hands its results to the next.
#pragma once

#include "passes/fusion/KernelStages.h"
#include "passes/gpu/ThreadBuilder.h"

namespace oblea::gpu {

/// Slots of 64 bits: for each of some reductions, `parts` rows of `results`.
struct Partials {
  ThreadBuilder &code;
  ArrayRef<ir::AccumulateOp> reductions;
  Value start;
  Value parts;
  Value results;

  Value slotOf(ir::AccumulateOp op, Value part, Value result) const {
    Value number = code.integer(llvm::find(reductions, op) - reductions.begin());
    Value row = code.add(code.mul(number, parts), part);
    return code.address(start, code.builder.getI64Type(), code.add(code.mul(row, results), result));
  }
};

/// Of all passes, in order.
SmallVector<ir::AccumulateOp> rowReductions(const KernelStages &stages);

} // namespace oblea::gpu
