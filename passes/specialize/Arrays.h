// Items of arrays. An index that only picks a number must not cost a plan per value, so it is
// pinned only to pick an object, or where selecting would grow too long.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/Checks.h"
#include "passes/specialize/Heap.h"
#include "passes/specialize/Joins.h"
#include "passes/specialize/Paths.h"
#include "passes/specialize/Picks.h"
#include "passes/specialize/Scalars.h"

namespace oblea::specializer {

class Arrays {
public:
  Arrays(DagBuilder &dag, ProgramView &program, Mode &mode, Budget &budget, Scalars &scalars,
         Paths &paths, Heap &heap, Checks &checking, Joins &joins, Picks &picks)
      : dag(dag), program(program), mode(mode), budget(budget), scalars(scalars), paths(paths),
        heap(heap), checking(checking), joins(joins), picks(picks) {}

  Result newArray(ir::NewArrayOp op, const Abstract &length);
  Result item(Object &array, const Abstract &index);
  bool setItem(Object &array, const Abstract &index, const Abstract &value);
  /// An array of scalars as a node of rank 1.
  Value itemsOf(Object &array);
  /// Holds such an array as one node from now on. Gives false if the paths that wait, or a copy,
  /// could not follow.
  bool makeDense(Object &array);

private:
  /// For an array of integers and an operand: the item as an operand, if the items are known.
  Abstract lookUp(Object &array, const Abstract &index);
  /// For a write in a round to an older array, at an index that is no constant.
  bool setInRound(Object &array, const Abstract &index, const Abstract &value);
  bool patch(Object &array, const Abstract &index, const Abstract &value);
  /// The same without what its cells hold.
  Value itemsUnderCells(Object &array);
  Value withItem(Value items, Value index, Value item);

  DagBuilder &dag;
  ProgramView &program;
  Mode &mode;
  Budget &budget;
  Scalars &scalars;
  Paths &paths;
  Heap &heap;
  Checks &checking;
  Joins &joins;
  Picks &picks;
};

} // namespace oblea::specializer
