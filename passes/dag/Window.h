// A box of elements inside a larger tensor. Writes and gradients travel up through views in this
// form, so that they cost what they touch.
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

/// Whether a part is so much smaller than its tensor that a step of its own beats a fused pass over
/// the whole.
inline bool isSparse(int64_t part, int64_t whole) { return whole >= 4096 && part <= whole / 8; }

struct Window {
  explicit Window(Value part) : part(part), starts(ir::rankOf(part)) {}
  explicit Window(ir::UpdateOp op);

  // These turn a window of a view into one of the view's source.

  void unslice(DagBuilder &dag, int64_t axis, Value start);
  /// Fails, and changes nothing, unless the shapes differ only in axes of extent 1.
  bool unreshape(DagBuilder &dag, ArrayRef<int64_t> view, ArrayRef<int64_t> source);
  void unpermute(DagBuilder &dag, ArrayRef<int64_t> order);

  /// What `whole` holds in this window.
  Value readFrom(DagBuilder &dag, Value whole) const;
  /// `whole` with the part in this window.
  Value writeInto(DagBuilder &dag, Value whole) const;
  /// The same as a select, which fuses but visits every element.
  Value selectInto(DagBuilder &dag, Value whole) const;
  /// The part, with zeros around it.
  Value padTo(DagBuilder &dag, ArrayRef<int64_t> shape) const;

  Value part;
  /// By axis. Null stands for 0.
  SmallVector<Value, 4> starts;

private:
  Value startOf(DagBuilder &dag, int64_t axis) const {
    return starts[axis] ? starts[axis] : dag.index(0);
  }
};

} // namespace oblea
