// The views of open tensors, and the builtins whose shape may have open lengths.
#include "passes/specialize/Calls.h"

#include "passes/specialize/Fitting.h"

namespace oblea::specializer {
namespace {

bool isOpenAxis(const Axis &axis) { return Lengths::isOpen(axis.length); }

std::optional<SmallVector<Abstract>> itemsOf(Specializer &s, const Abstract &shape) {
  Object *array = s.heap.deref(shape);
  if (!array)
    return std::nullopt;
  // Anything longer than a list of axes is refused later, so do not unroll it.
  return llvm::map_to_vector(llvm::seq(std::min<int64_t>(array->count, 64)),
                             [&](int64_t i) { return s.heap.cellAt(*array, i).value; });
}

/// A shape whose last lengths may be those of `source`.
std::optional<Axes> axesOfShape(Specializer &s, const Abstract &shape, ArrayRef<Axis> source = {}) {
  // The product of several bounds can be far more than any call needs.
  constexpr int64_t mostElements = 1 << 25;
  std::optional<SmallVector<Abstract>> lengths = itemsOf(s, shape);
  if (!lengths)
    return std::nullopt;
  Axes axes;
  for (auto [position, length] : llvm::enumerate(*lengths)) {
    size_t fromEnd = lengths->size() - position;
    const Axis *own = fromEnd <= source.size() ? source.end() - fromEnd : nullptr;
    std::optional<Axis> axis = own && isOpenAxis(*own) && s.ranges.areEqual(own->length, length)
                                   ? *own
                                   : s.lengths.ofShape(length, *lengths);
    if (!axis)
      return std::nullopt;
    axes.push_back(*axis);
  }
  Shape bounds = boundsOf(axes);
  bool hasRoom = llvm::none_of(axes, isOpenAxis) ||
                 (rt::checkShape(dims(bounds)) && ir::sizeOf(bounds) <= mostElements);
  for (Axis &axis : axes) {
    std::optional<int64_t> extent = hasRoom ? axis.bound : s.scalars.pin(axis.length, "a shape");
    if (!extent)
      return std::nullopt;
    axis = hasRoom ? axis : Axis::fixed(*extent);
  }
  return axes;
}

/// The sizes of the runs of axes that lie between the open ones.
Shape runsOf(ArrayRef<Axis> axes) {
  Shape runs = {1};
  for (const Axis &axis : axes) {
    if (isOpenAxis(axis))
      runs.push_back(1);
    else
      runs.back() = llvm::SaturatingMultiply<uint64_t>(runs.back(), axis.bound);
  }
  return runs;
}

/// Each open axis has to stay an axis. -1 stands for the next of them.
std::optional<Axes> reshapedAxes(Specializer &s, ArrayRef<Axis> source, const Abstract &shape) {
  std::optional<SmallVector<Abstract>> lengths = itemsOf(s, shape);
  if (!lengths || llvm::count(*lengths, Abstract::constant(-1)) > 1)
    return cannotStayOpen();
  Axes open = llvm::filter_to_vector<4>(source, isOpenAxis);
  const Axis *next = open.begin();
  Axes axes;
  for (const Abstract &length : *lengths) {
    if (next != open.end() &&
        (Lengths::isOpen(length) ? s.ranges.areEqual(next->length, length) : length.bits == -1))
      axes.push_back(*next++);
    else if (std::optional<int64_t> extent = s.scalars.pin(length, "a shape"); extent > 0)
      axes.push_back(Axis::fixed(*extent));
    else
      return cannotStayOpen();
  }
  return runsOf(axes) == runsOf(source) ? std::optional(axes) : cannotStayOpen();
}

struct ShownAxis {
  size_t position;
  int64_t step;
};

/// Where a view shows an axis, if it goes through all of it from the start, whatever its length.
/// Trying the view with other lengths tells.
std::optional<ShownAxis> axisAfter(rt::DeriveView derive, ArrayRef<int64_t> integers,
                                   ArrayRef<int64_t> shape, size_t axis, bool mayBeOne) {
  // Even a large step has to show in the length.
  int64_t more = shape[axis] + (1 << 16);
  rt::Layout layout = rt::Layout::rowMajor(dims(withExtent(shape, axis, more)));
  auto withLength = [&](int64_t length) {
    layout.extents[axis] = length;
    return derive(layout, dims(integers));
  };
  std::optional<rt::View> longer = withLength(more);
  std::optional<rt::View> shorter = withLength(mayBeOne ? 1 : 2);
  if (!longer || !shorter || longer->layout.rank != shorter->layout.rank ||
      longer->offset != shorter->offset)
    return std::nullopt;
  auto changed = llvm::filter_to_vector(llvm::seq<size_t>(longer->layout.rank), [&](size_t at) {
    return longer->layout.extents[at] != shorter->layout.extents[at];
  });
  if (changed.size() != 1)
    return std::nullopt;
  // An empty tensor has steps of 0.
  int64_t step = layout.steps[axis] ? longer->layout.steps[changed[0]] / layout.steps[axis] : 1;
  bool reachesEnd = step > 0 && longer->layout.steps[changed[0]] == step * layout.steps[axis] &&
                    longer->layout.extents[changed[0]] == rt::divideUp(more, step);
  return reachesEnd ? std::optional(ShownAxis{changed[0], step}) : std::nullopt;
}

/// Going forwards, a step through a corner gives a corner.
std::optional<Axis> steppedAxis(Specializer &s, const Axis &axis, int64_t step) {
  if (step == 1)
    return axis;
  int64_t bound = std::max<int64_t>(rt::divideUp(axis.bound, step), 2);
  if (axis.length.isKnown() && !s.ranges.isAtLeast(axis.length, step + 1))
    return std::nullopt;
  Abstract length = s.ranges.apply(
      ir::MapKind::Div, s.ranges.apply(ir::MapKind::Add, axis.length, Abstract::constant(step - 1)),
      Abstract::constant(step));
  if (Abstract most = Abstract::constant(bound); !length.isKnown())
    s.ranges.assume(length.node, Abstract::constant(0), most, s.ranges.isSmall(most));
  return Axis{length, bound};
}

Result viewWithShape(Specializer &s, StringRef name, Object &tensor, ArrayRef<Axis> axes) {
  Result whole = deriveView(s, name, tensor.whole(), boundsOf(axes));
  return whole ? Result(s.lengths.wrap(*whole->object, axes, tensor.openedAt)) : std::nullopt;
}

} // namespace

Result broadcastTo(Specializer &s, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  if (!tensor)
    return std::nullopt;
  Axes source = axesOf(*tensor);
  std::optional<Axes> axes = axesOfShape(s, arguments[1], source);
  if (!axes)
    return std::nullopt;
  bool fits = true;
  for (auto [own, wanted] : llvm::zip(llvm::reverse(source), llvm::reverse(*axes)))
    fits = fits && (own.bound == 1 || own.length == wanted.length ||
                    (!isOpenAxis(own) && !isOpenAxis(wanted)));
  if (llvm::any_of(*axes, isOpenAxis))
    fits = fits && source.size() <= axes->size() &&
           hasSameGradient(s, s.memory.read(tensor->whole()), *axes);
  if (fits)
    return viewWithShape(s, "tensor.broadcastTo", *tensor, *axes);
  std::optional<Shape> shape =
      tensor->isOpen() ? cannotStayOpen() : s.heap.pinAll(arguments[1], "a shape");
  return shape ? deriveView(s, "tensor.broadcastTo", *tensor, *shape) : std::nullopt;
}

Result iota(Specializer &s, const Abstract &shape) {
  std::optional<Axes> axes = axesOfShape(s, shape);
  if (!axes || !rt::checkShape(dims(boundsOf(*axes))))
    return std::nullopt;
  Shape bounds = boundsOf(*axes);
  Value positions = s.dag.iota(bounds);
  // Only the first axis can be shorter without moving the others' elements.
  const Axis *first = llvm::find_if(*axes, [](const Axis &axis) { return axis.bound != 1; });
  if (first != axes->end() && std::any_of(first + 1, std::as_const(*axes).end(), isOpenAxis)) {
    positions = s.dag.index(0);
    for (auto [number, axis] : llvm::enumerate(*axes))
      positions =
          s.dag.map(ir::MapKind::Add,
                    {s.dag.map(ir::MapKind::Mul, {positions, s.scalars.nodeOf(axis.length)}),
                     s.dag.coordinate(bounds, static_cast<int64_t>(number))});
  }
  return s.lengths.wrap(*s.heap.newTensor(positions).object, *axes);
}

Result openView(Specializer &s, StringRef name, Arguments arguments) {
  if (name == "tensor.broadcastTo")
    return broadcastTo(s, arguments);
  Object &tensor = *s.heap.deref(arguments[0]);
  Axes source = axesOf(tensor);
  if (name == "tensor.reshape") {
    std::optional<Axes> axes = reshapedAxes(s, source, arguments[1]);
    return axes ? viewWithShape(s, name, tensor, *axes) : std::nullopt;
  }
  std::optional<Shape> numbers = integersOf(s, name, arguments.drop_front());
  Result whole = numbers ? deriveView(s, name, tensor.whole(), *numbers) : std::nullopt;
  if (!whole)
    return std::nullopt;
  Axes axes = axesOf(*whole->object);
  for (auto [number, axis] : llvm::enumerate(source)) {
    if (!isOpenAxis(axis))
      continue;
    bool mayBeOne = !axis.length.isKnown() && !s.ranges.isAtLeast(axis.length, 2);
    std::optional<ShownAxis> after =
        axisAfter(rt::findViewBuiltin(name), *numbers, tensor.shape(), number, mayBeOne);
    std::optional<Axis> shown = after ? steppedAxis(s, axis, after->step) : std::nullopt;
    if (!after || !shown)
      return cannotStayOpen();
    axes[after->position] = *shown;
    if (whole->object->shape()[after->position] < shown->bound)
      whole = Abstract::reference(s.memory.windowAtMost(*whole->object,
                                                        static_cast<int64_t>(after->position),
                                                        Abstract::constant(0), shown->bound));
  }
  return s.lengths.wrap(*whole->object, axes, tensor.openedAt);
}

} // namespace oblea::specializer
