// Writes to a part of a tensor. Each is an update, which in a small tensor becomes a select over
// the whole. Where the positions are constants, a read of a part goes straight to what was written
// there, and a long chain of writes becomes one concatenation.
#pragma once

#include "passes/specialize/Mode.h"

namespace oblea::specializer {

class Overlays {
public:
  explicit Overlays(DagBuilder &dag) : dag(dag) {}

  Value overlay(Value base, const Window &window);
  Value sliceThroughOverlays(Value source, int64_t axis, Value start, int64_t length);
  Value settle(Value node);

private:
  DagBuilder &dag;
  DenseMap<Value, Overlay> overlays;
};

} // namespace oblea::specializer
