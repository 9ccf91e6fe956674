// Writes to tensors. One undoes the tensor's views, gives the storage new contents, and passes them
// on to whatever else covers that memory.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/Checks.h"
#include "passes/specialize/Heap.h"
#include "passes/specialize/Overlays.h"
#include "passes/specialize/Paths.h"
#include "passes/specialize/Scalars.h"
#include "passes/specialize/Sharing.h"
#include "passes/specialize/Tensors.h"

namespace oblea::specializer {

struct Assignment {
  Value part;
  /// If not null, nothing is written unless this holds.
  Value condition;
  /// The parameter of `Grad` whose copy has been written, if any.
  const void *through = nullptr;
};

class Assignments {
public:
  Assignments(DagBuilder &dag, rt::PlanRequest &request, Mode &mode, Budget &budget,
              Scalars &scalars, Paths &paths, Heap &heap, Overlays &overlays, Tensors &memory,
              Sharing &sharing, Checks &checking)
      : dag(dag), request(request), mode(mode), budget(budget), scalars(scalars), paths(paths),
        heap(heap), overlays(overlays), memory(memory), sharing(sharing), checking(checking) {}

  bool assign(Object &tensor, const Assignment &assignment);

private:
  bool assignToChoices(Object &tensor, const Assignment &assignment);
  bool checkNotCopied(Object &tensor, const Storage &storage, const void *through);
  /// Passes a write on from the root of its storage to the arguments that overlap that.
  bool updateOverlapping(Object &tensor, const Assignment &assignment);
  void passOn(Object &tensor, Value condition, const rt::Region &own, Object &other,
              const rt::Region &region);
  /// The same for one element in a loop, at the cost of one.
  void passOnElement(Object &tensor, const Assignment &assignment, const rt::Region &own,
                     Object &other, const rt::Region &region);
  void stamp(Storage &storage, Value isWritten);
  /// Whether the assignment writes each element of the storage's root.
  Value writtenBy(Object &tensor, Value condition);

  DagBuilder &dag;
  rt::PlanRequest &request;
  Mode &mode;
  Budget &budget;
  Scalars &scalars;
  Paths &paths;
  Heap &heap;
  Overlays &overlays;
  Tensors &memory;
  Sharing &sharing;
  Checks &checking;
};

} // namespace oblea::specializer
