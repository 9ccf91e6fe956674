// Where paths meet again. Each cell then selects between what they left in it.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/CallStack.h"
#include "passes/specialize/Heap.h"
#include "passes/specialize/Lengths.h"
#include "passes/specialize/Paths.h"
#include "passes/specialize/Scalars.h"

namespace oblea::specializer {

class Joins {
public:
  Joins(DagBuilder &dag, Budget &budget, Scalars &scalars, Paths &paths, CallStack &callStack,
        Heap &heap, Lengths &lengths)
      : dag(dag), budget(budget), scalars(scalars), paths(paths), callStack(callStack), heap(heap),
        lengths(lengths) {}

  Abstract choose(Value condition, const Abstract &yes, const Abstract &no);
  /// Goes on with both the current path and the waiting one, which `condition` selects.
  void join(Fork *waiting, Value condition);
  void leave(Exit &exit);
  void arrive(Exit &exit);

private:
  DagBuilder &dag;
  Budget &budget;
  Scalars &scalars;
  Paths &paths;
  CallStack &callStack;
  Heap &heap;
  Lengths &lengths;
};

} // namespace oblea::specializer
