// An innermost loop whose counter steps along tensors. The rounds in which all of its positions are
// in range run first, in a copy of the loop without checks, which LLVM can vectorize. The loop
// itself takes over from there, and so raises any error in the round that has it.
//
//   for (; i < n; i++)         for (r = 0; r < min(n - i, size - i); r++) first[r] = 0
//     t.set1(i, 0)        =>   for (; i < n; i++) t.set1(i, 0)
#pragma once

#include "passes/host/ElementAccess.h"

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
  /// Tells `elements` where the accesses of one of those rounds go.
  void enterRound(Value round);

private:
  struct Access {
    ir::BuiltinOp op;
    Value start;
    /// In elements; null if it does not move.
    Value step;
  };

  bool findCounter();
  bool isSimple(Operation *op) const;
  /// By how much an integer changes from round to round, if that is known to be -1, 0 or 1.
  std::optional<int> paceOf(Value value, int depth = 8) const;
  /// What a variable that is declared in the loop is set to, if that happens just once.
  Value onlyValueOf(ir::ReadOp read) const;
  /// In the next round.
  Value evaluate(Value value);
  void locate(Access &access);
  /// Ends the run before a write reaches an element that every round reads, and gives the round in
  /// which it does a run of its own. LLVM would otherwise vectorize none of them.
  void stopAtFixedReads();
  void limit(Value rounds);
  void require(Value condition);

  Frame &frame;
  ElementAccess &elements;
  const DenseMap<Value, Value> &values;
  ir::LoopOp loop;
  DenseMap<Value, SmallVector<ir::WriteOp, 1>> writes;
  Value counter;
  int pace = 0;
  ir::MapOp test;
  SmallVector<Access> accesses;
  Value count;
  Value isAllowed;
};

} // namespace oblea::host
