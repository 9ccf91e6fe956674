// A view that skips elements has no window in its root. So that it still costs what it touches, it
// is written, and read for a gradient, by the positions of its elements.
#pragma once

#include "passes/specialize/Values.h"

namespace oblea::specializer {

class Stepped {
public:
  /// Whether the tensor is such a view, of a root that is large enough for this to pay.
  static bool applies(const Object &tensor);
  /// Whether some of what the tensor shows may lie outside its root.
  static bool mayRunOff(const Object &tensor);

  /// `numbers` is what the view would show if its root counted from 1.
  Stepped(DagBuilder &dag, const Object &tensor, Value numbers);

  Value read(Value whole) const;
  Value write(Value whole, Value part) const;

private:
  Value flat(Value value) const { return dag.reshape(value, {ir::sizeOf(value)}); }

  DagBuilder &dag;
  ArrayRef<int64_t> shape;
  Value positions;
  /// Null unless the view may run off its root.
  Value isInside;
};

} // namespace oblea::specializer
