// The elements of open tensors, and how those of different lengths and bounds come together.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

/// A node whose shape is the bounds of its axes. A scalar has none.
struct Elements {
  Value node;
  Axes axes;

  SmallVector<Value> lengthNodes(Specializer &s) const;
  bool has(Abstract::Kind length) const {
    return llvm::any_of(axes, [&](const Axis &axis) { return axis.length.kind == length; });
  }
};

/// These fail through `rt::fail`, with a message that no user sees: the lengths are then pinned.
std::optional<Elements> elementsOf(Specializer &s, const Abstract &operand);
std::nullopt_t cannotStayOpen();

/// The axes that two lists broadcast to. Where data decides whether they do, that is checked, with
/// this message. With `keepsLeft`, only `right` may be stretched.
std::optional<Axes> broadcastAxes(Specializer &s, ArrayRef<Axis> left, ArrayRef<Axis> right,
                                  llvm::function_ref<Text()> message, bool keepsLeft = false);

/// Cuts or pads an axis to another bound.
Value withBound(DagBuilder &dag, Value node, int64_t axis, int64_t bound);
/// Gives a node that broadcasts to the bounds of `axes`, which the elements' own broadcast to.
std::optional<Value> conform(Specializer &s, const Elements &elements, ArrayRef<Axis> axes);

/// Whether the gradient of broadcasting `from` to `axes` has the bits that it has if they are
/// pinned. That matters for operands, since the calls before this one decide whether they are open.
bool hasSameGradient(Specializer &s, Value from, ArrayRef<Axis> axes);

} // namespace oblea::specializer
