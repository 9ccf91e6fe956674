#include "passes/specialize/Fitting.h"

#include "passes/dag/Lengths.h"

namespace oblea::specializer {

using ir::MapKind;

SmallVector<Value> Elements::lengthNodes(Specializer &s) const {
  return llvm::map_to_vector(axes, [&](const Axis &axis) { return s.scalars.nodeOf(axis.length); });
}

std::optional<Elements> elementsOf(Specializer &s, const Abstract &operand) {
  if (operand.kind < Abstract::Reference)
    return Elements{s.scalars.nodeOf(operand)};
  Object *tensor = s.heap.deref(operand);
  if (!tensor)
    return std::nullopt;
  return Elements{s.memory.read(tensor->whole()), axesOf(*tensor)};
}

std::nullopt_t cannotStayOpen() {
  return fault(ErrorCode::UnsupportedBody, "a length has to be known");
}

std::optional<Axes> broadcastAxes(Specializer &s, ArrayRef<Axis> left, ArrayRef<Axis> right,
                                  llvm::function_ref<Text()> message, bool keepsLeft) {
  const Abstract one = Abstract::constant(1);
  if (keepsLeft && left.size() < right.size())
    return cannotStayOpen();
  Axes all(left.size() < right.size() ? right : left);
  for (auto [axis, first, second] :
       llvm::zip(llvm::reverse(all), llvm::reverse(left), llvm::reverse(right))) {
    if (second.length == one || (first.length == one && !keepsLeft)) {
      axis = second.length == one ? first : second;
      continue;
    }
    bool takesSecond =
        !keepsLeft && Lengths::isOpen(first.length) &&
        (!Lengths::isOpen(second.length) || (second.length.isKnown() && !first.length.isKnown()));
    axis = takesSecond ? second : first;
    const Axis &other = takesSecond ? first : second;
    if (s.ranges.areEqual(axis.length, other.length)) {
      if (!keepsLeft && Lengths::isOpen(axis.length))
        axis.bound = std::min(axis.bound, other.bound);
      continue;
    }
    if (!keepsLeft && !axis.length.isKnown())
      axis = {s.scalars.ifSame(axis.length, one, other.length, axis.length),
              std::max(axis.bound, other.bound)};
    Abstract differs =
        s.ranges.apply(MapKind::And, s.scalars.compute(MapKind::Ne, {other.length, axis.length}),
                       s.scalars.compute(MapKind::Ne, {other.length, one}));
    if (!s.checking.checkLengths(differs, ErrorCode::Shape, message()))
      return std::nullopt;
  }
  return all;
}

Value withBound(DagBuilder &dag, Value node, int64_t axis, int64_t bound) {
  return bound < ir::shapeOf(node)[axis] ? dag.slice(node, axis, dag.index(0), bound)
                                         : dag.pad(node, axis, dag.index(0), bound);
}

std::optional<Value> conform(Specializer &s, const Elements &elements, ArrayRef<Axis> axes) {
  Value node = elements.node;
  for (auto [number, own, wanted] :
       llvm::enumerate(elements.axes, axes.take_back(elements.axes.size()))) {
    auto axis = static_cast<int64_t>(number);
    if (own.bound == 1)
      continue;
    Value fitted = withBound(s.dag, node, axis, wanted.bound);
    if (!own.length.isKnown() && !s.ranges.areEqual(own.length, wanted.length) &&
        !s.ranges.isAtLeast(own.length, 2))
      fitted = s.dag.select(s.dag.map(MapKind::Eq, {own.length.node, s.dag.index(1)}),
                            withBound(s.dag, node, axis, 1), fitted);
    node = fitted;
  }
  return hasSameGradient(s, node, axes) ? std::optional(node) : cannotStayOpen();
}

bool hasSameGradient(Specializer &s, Value from, ArrayRef<Axis> axes) {
  if (!s.mode.gradientDepth || ir::elementOf(from).isInteger() || splatOf(from))
    return true;
  Shape own(axes.size() - ir::rankOf(from), 1);
  llvm::append_range(own, ir::shapeOf(from));
  auto isOperand = llvm::map_to_vector(
      axes, [](const Axis &axis) { return axis.length.kind == Abstract::Operand; });
  auto isSummed = llvm::map_to_vector(own, [](int64_t extent) { return extent == 1; });
  Shape bounds = boundsOf(axes);
  if (s.request.isForGpu)
    return addsAlikeMaskedOnGpu(bounds, isOperand, isSummed);
  // A single long axis is cut at the same places whatever its length.
  bool isOneRow = ir::squeezed(bounds).size() == 1 &&
                  ir::sizeOf(bounds) <= rt::elementsPerTile * rt::mostColumnTiles;
  return isOneRow || addsAlikeMasked(bounds, isOperand, isSummed);
}

} // namespace oblea::specializer
