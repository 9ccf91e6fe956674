// What a `@NoGrad` function hands out under `Grad`. Gradients are stopped wherever a value leaves
// it: in its result, and in each write to what was there before. References stay references to the
// same objects and the same memory.
#pragma once

#include "passes/specialize/Arrays.h"
#include "passes/specialize/Budget.h"
#include "passes/specialize/Heap.h"
#include "passes/specialize/Overlays.h"
#include "passes/specialize/Paths.h"
#include "passes/specialize/Tensors.h"

namespace oblea::specializer {

class Stops {
public:
  Stops(DagBuilder &dag, Mode &mode, Budget &budget, Paths &paths, Heap &heap, Overlays &overlays,
        Tensors &memory, Arrays &arrayItems)
      : dag(dag), mode(mode), budget(budget), paths(paths), heap(heap), overlays(overlays),
        memory(memory), arrayItems(arrayItems) {}

  /// The value as the current `@NoGrad` function hands it out.
  Result stop(const Abstract &value);
  /// The same if there is such a function and the object is older; else the value itself.
  Result forWriteTo(Object &object, const Abstract &value);
  bool detachInPlace(Object &fresh);

private:
  void startStamping(Storage &storage);
  Object *stoppedAlias(Object &tensor);
  Object *stoppedTwin(Object &root);

  DagBuilder &dag;
  Mode &mode;
  Budget &budget;
  Paths &paths;
  Heap &heap;
  Overlays &overlays;
  Tensors &memory;
  Arrays &arrayItems;
};

} // namespace oblea::specializer
