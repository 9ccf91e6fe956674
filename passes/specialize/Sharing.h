// Tensors that share memory although neither is known as a view of the other, such as two
// arguments. All that relates them is where their elements lie.
#pragma once

#include "passes/specialize/Heap.h"
#include "passes/specialize/Overlays.h"
#include "passes/specialize/Scalars.h"
#include "passes/specialize/Tensors.h"

namespace oblea::specializer {

class Sharing {
public:
  Sharing(DagBuilder &dag, Scalars &scalars, Heap &heap, Overlays &overlays, Tensors &memory)
      : dag(dag), scalars(scalars), heap(heap), overlays(overlays), memory(memory) {}

  /// The groups of several tensors that lie together, of which at least one is among the first
  /// `leaves`. Each keeps the order of `tensors`. The plan then requires them to lie so.
  std::optional<std::vector<Cluster>> clustersOf(ArrayRef<Object *> tensors, size_t leaves);
  std::optional<std::vector<Cluster>> clustersIn(ArrayRef<Object *> tensors);
  /// For two tensors of one memory. Fails if data decides.
  std::optional<bool> overlaps(Object &left, Object &right);
  /// A view of a tensor of rank 1, whose first element lies at address `origin`.
  Object *stridedView(Object &flat, int64_t origin, const rt::Region &region);
  /// The elements `under`, with those of `over` wherever the two regions have one address.
  Value overlaid(const rt::Region &underRegion, Value under, const rt::Region &overRegion,
                 Value over);

private:
  /// Of the first element, in bytes. Only those of tensors that may share memory can be compared.
  Abstract addressOf(Object &tensor);

  DagBuilder &dag;
  Scalars &scalars;
  Heap &heap;
  Overlays &overlays;
  Tensors &memory;
};

} // namespace oblea::specializer
