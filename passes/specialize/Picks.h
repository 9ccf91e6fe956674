// One plan for `batches[i]`, whatever `i` is. Where the signature does not tell an array's tensors
// apart, and the plan meets only the picked one, any other can take its place when the plan runs.
#pragma once

#include "passes/specialize/Heap.h"
#include "passes/specialize/Scalars.h"
#include "llvm/ADT/MapVector.h"

namespace oblea::specializer {

class Picks {
public:
  Picks(const rt::Signature &signature, Prologue &prologue, Scalars &scalars, Heap &heap)
      : signature(signature), prologue(prologue), scalars(scalars), heap(heap) {}

  /// Comes before a read of the item at the index. If it gives false, the caller pins the index.
  bool postpone(Object &array, const Abstract &index);
  /// Once nothing else will be read: gives each postponed index a `Pick` or a guard.
  void settle();

private:
  struct Use {
    Abstract index;
    size_t reads = 0;
  };

  bool hasLikeItems(rt::Array &array);
  bool meetsOnlyPicked(Object &array, const Use &use, int32_t first);

  const rt::Signature &signature;
  Prologue &prologue;
  Scalars &scalars;
  Heap &heap;
  llvm::MapVector<Object *, Use> uses;
};

} // namespace oblea::specializer
