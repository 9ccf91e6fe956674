// An innermost loop whose counter steps along tensors. The rounds in which all of its positions are
// in range run first, in a copy of the loop without checks, which LLVM can vectorize. The loop
// itself takes over from there, and so raises any error in the round that has it.
//
//   for (; i < n; i++)         for (r = 0; r < min(n - i, size - i); r++) first[r] = 0
//     t.set1(i, 0)        =>   for (; i < n; i++) t.set1(i, 0)
#pragma once

#include "passes/host/CountedLoop.h"

namespace oblea::host {

class Sweep {
public:
  /// `values` gives the lowered form of what comes before the loop.
  Sweep(Frame &frame, ElementAccess &elements, const DenseMap<Value, Value> &values,
        ir::LoopOp loop);

  bool isPossible() const { return !accesses.empty(); }
  struct Run {
    /// Whether there is one at all. Apart from the count, LLVM can move more of each out of the
    /// loops around.
    Value exists;
    /// How many of the next rounds need no checks. As a tensor's extent bounds them, they need not
    /// look for Ctrl-C either.
    Value count;
    /// Whether another run follows; null if that cannot be.
    Value isCut;
    /// Whether the loop ends with it; null if only the loop's own test can tell.
    Value isLast;
  };
  Run planRun();
  /// A loop that also jumps about in a tensor is not vectorized, and its misses keep the processor
  /// from looking far ahead. So it has a few copies of its body, and asks for memory once in those.
  int64_t copies() const { return jumps && isShort ? 4 : 1; }
  void prefetch(Value round);
  /// Tells `elements` where the accesses of one of those rounds go.
  void enterRound(Value round);

private:
  struct Access {
    ir::BuiltinOp op;
    Value start;
    /// In elements; null if it does not move.
    Value step;
  };

  bool isSimple(Operation *op) const;
  std::optional<int> paceOf(Value value) const { return counted->paceOf(value); }
  void locate(Access &access, const CountedLoop::Site &site);
  /// Ends the run before a write reaches an element that every round reads, and gives the round in
  /// which it does a run of its own. LLVM would otherwise vectorize none of them.
  void stopAtFixedReads();
  void limit(Value rounds);
  void require(Value condition);

  Frame &frame;
  ElementAccess &elements;
  const DenseMap<Value, Value> &values;
  std::optional<CountedLoop> counted;
  bool jumps = false;
  bool isShort = false;
  SmallVector<Access> accesses;
  Value count;
  Value isAllowed;
};

} // namespace oblea::host
