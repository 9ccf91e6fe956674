// Neighbouring threads of a block that share a row.
#pragma once

#include "passes/gpu/ThreadBuilder.h"
#include "passes/loops/Accumulator.h"

namespace oblea::gpu {

/// What one thread holds of a reduction.
struct Term {
  Accumulator accumulator;
  Value value;
  /// Null, or whether each sum is rounded to the type that it has within a block.
  Value staysNarrow = {};
};

class Teams {
public:
  /// The size is a power of two, and is `known` unless that is 0.
  Teams(ThreadBuilder &code, int64_t threads, int64_t known, Value size);

  /// Gives each member what its team holds together, by halving. Every thread of the block must get
  /// here, and through a barrier before it gets here again with this `name`.
  void combine(llvm::MutableArrayRef<Term> terms, const Twine &name);
  /// The barrier that `combine` may need.
  void separate();

  Value size;
  /// The thread's team in the block, and its place in that.
  Value own;
  Value member;

private:
  /// Combines the threads of a warp that differ in the bits of (`size` / `unit`) - 1.
  void combineLanes(llvm::MutableArrayRef<Term> terms, int64_t unit);
  Value exceeds(int64_t threshold) { return code.less(code.integer(threshold), size); }

  ThreadBuilder &code;
  int64_t threads;
  int64_t largest;
};

} // namespace oblea::gpu
