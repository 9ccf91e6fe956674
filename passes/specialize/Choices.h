// An object that data has chosen from several of one class, as after `if (better) best = next`. A
// read selects among their fields, and a write goes to each where it is the one.
#pragma once

#include "passes/specialize/Joins.h"

namespace oblea::specializer {

class Choices {
public:
  Choices(DagBuilder &dag, Budget &budget, Heap &heap, Joins &joins)
      : dag(dag), budget(budget), heap(heap), joins(joins) {}

  /// These take a value for which `Heap::modelOf` is not null.

  /// What `part` gives for the object that is chosen.
  Result read(const Abstract &chosen, llvm::function_ref<Result(Object &)> part);
  /// Each object that it may be, with the condition under which it is.
  llvm::MapVector<Object *, Value> sidesOf(const Abstract &chosen);
  Value areSame(const Abstract &left, const Abstract &right);

private:
  /// The numbers of the conflicts that it is made of, oldest first.
  SmallVector<int32_t> conflictsIn(const Abstract &chosen) const;

  struct Selected {
    Abstract yes;
    Abstract no;
    Abstract result;
  };

  DagBuilder &dag;
  Budget &budget;
  Heap &heap;
  Joins &joins;
  /// By conflict. With these, two reads of a field give the same tensor.
  DenseMap<int32_t, SmallVector<Selected, 2>> selected;
};

} // namespace oblea::specializer
