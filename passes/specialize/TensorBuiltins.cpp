// The builtins that inspect a tensor, view it, or read or write one element.
#include "passes/specialize/Calls.h"

#include "runtime/tensor/Tensor.h"

namespace oblea::specializer {

using ir::MapKind;

std::optional<int64_t> axisOf(Specializer &s, ArrayRef<int64_t> shape, const Abstract &axis) {
  std::optional<int64_t> written = s.scalars.pin(axis, "an axis");
  return written ? rt::resolveAxis(*written, dims(shape)) : std::nullopt;
}

std::optional<Shape> integersOf(Specializer &s, StringRef name, Arguments arguments) {
  std::optional<Shape> numbers = Shape();
  for (const Abstract &argument : arguments) {
    if (argument.kind >= Abstract::Reference)
      numbers = s.heap.pinAll(argument, "a shape");
    else if (std::optional<int64_t> number =
                 s.scalars.pin(argument, findViewPrimitive(name)->integer);
             number && numbers)
      numbers->push_back(*number);
    else
      return std::nullopt;
  }
  return numbers;
}

Result deriveView(Specializer &s, StringRef name, Object &tensor, ArrayRef<int64_t> integers) {
  ViewStep step = ViewStep::of(name, integers);
  std::optional<rt::View> derived = step.derive(tensor.layout, dims(integers));
  if (!derived)
    return std::nullopt;
  rt::Dims shape = derived->layout.shape();
  return Abstract::reference(
      s.memory.newView(tensor, {shape.data(), shape.size()}, std::move(step)));
}

Result view(Specializer &s, StringRef name, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  std::optional<Shape> numbers =
      tensor ? integersOf(s, name, arguments.drop_front()) : std::nullopt;
  return numbers ? deriveView(s, name, *tensor, *numbers) : std::nullopt;
}

static Result slice(Specializer &s, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  std::optional<int64_t> axis = tensor ? axisOf(s, tensor->shape(), arguments[1]) : std::nullopt;
  if (!axis)
    return std::nullopt;
  Axes axes = axesOf(*tensor);
  auto [extent, bound] = axes[*axis];
  auto clamp = [&](const Abstract &position) {
    return s.ranges.clamp(s.ranges.fromEnd(position, extent), extent);
  };
  Abstract start = clamp(arguments[2]);
  Abstract count = bound == 0
                       ? Abstract::constant(0)
                       : s.ranges.atLeastZero(s.ranges.difference(clamp(arguments[3]), start));
  // From `i` to `i + 3` there are 3, unless that runs off the axis.
  std::optional<Abstract> distance =
      count.isKnown() ? std::nullopt : s.ranges.distance(arguments[3], arguments[2]);
  int64_t usual = distance ? std::min(s.scalars.pin(*distance, "").value(), bound) : 0;

  if (s.lengths.mayOpen(count) && !(usual > 0 && s.loops.isLastResort)) {
    int64_t most = usual > 0 ? usual : bound - (start.kind == Abstract::Constant ? start.bits : 0);
    if (usual > 0 &&
        !(s.ranges.isAtLeast(arguments[2], 0) && s.ranges.isAtLeast(arguments[3], 0))) {
      s.checking.addCheck(s.scalars.compute(MapKind::Lt, {Abstract::constant(most), count}).node,
                          ErrorCode::Arithmetic, {{"the ends of this slice overflow"}});
      count = s.scalars.compute(MapKind::Min, {count, Abstract::constant(most)});
    }
    axes[*axis] = s.lengths.openSlice(count, most, tensor->layout.size() / bound);
    return s.lengths.wrap(*s.memory.windowAtMost(tensor->whole(), *axis, start, axes[*axis].bound),
                          axes, tensor->openedAt);
  }
  if (distance && s.loops.isLastResort) {
    Abstract wanted = Abstract::constant(std::max<int64_t>(usual, 0));
    s.checking.addCheck(s.scalars.compute(MapKind::Ne, {count, wanted}).node,
                        ErrorCode::UnsupportedBody,
                        {{"the slice from ",
                          " runs off its axis, and what uses it needs the same length each time"},
                         {{arguments[2], {}}}});
    count = wanted;
    start = s.scalars.compute(MapKind::Min, {start, Abstract::constant(bound - wanted.bits)});
  }
  std::optional<int64_t> length = s.lengths.pin(count, "a slice's length");
  if (!length)
    return std::nullopt;
  axes[*axis] = Axis::fixed(*length);
  return s.lengths.wrap(*s.memory.window(tensor->whole(), *axis, start, *length), axes,
                        tensor->openedAt);
}

/// Keeps the position's range where it can, so that the slice keeps its length.
static Abstract after(Specializer &s, const Abstract &position) {
  Abstract end = Abstract::constant(std::numeric_limits<int64_t>::max());
  std::array inputs = {position, Abstract::constant(1)};
  Abstract next = s.scalars.compute(MapKind::Add, inputs);
  s.ranges.note(MapKind::Add, inputs, next);
  if (!position.isKnown() && s.ranges.isAtLeast(position, 0))
    return next;
  Abstract isLast = s.scalars.compute(
      MapKind::Or, {s.scalars.compute(MapKind::Eq, {position, Abstract::constant(-1)}),
                    s.scalars.compute(MapKind::Eq, {position, end})});
  return s.scalars.compute(MapKind::Select, {isLast, end, next});
}

static Abstract sizeOf(Specializer &s, ArrayRef<Axis> axes) {
  Abstract size = Abstract::constant(1);
  for (const Axis &axis : axes) {
    std::array factors = {size, axis.length};
    size = s.scalars.compute(MapKind::Mul, factors);
    s.ranges.note(MapKind::Mul, factors, size);
  }
  return size;
}

/// For a position along one axis or, without that, among all elements. Gives it from the start.
static Result checkIndex(Specializer &s, ArrayRef<Axis> axes, std::optional<int64_t> axis,
                         const Abstract &index) {
  Abstract count = axis ? axes[*axis].length : sizeOf(s, axes);
  return s.checking.checkIndex(s.ranges.fromEnd(index, count), count, index, [&] {
    return Text{{(axis ? "axis " + std::to_string(*axis) + " of " : "") + "shape "}} + textOf(axes);
  });
}

static Result index(Specializer &s, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  std::optional<int64_t> axis = tensor ? axisOf(s, tensor->shape(), arguments[1]) : std::nullopt;
  if (!axis)
    return std::nullopt;
  Axes axes = axesOf(*tensor);
  Result at = checkIndex(s, axes, axis, arguments[2]);
  if (!at || s.paths.gone)
    return at;
  axes.erase(axes.begin() + *axis);
  return s.lengths.wrap(
      *s.memory.newView(*s.memory.window(tensor->whole(), *axis, *at, 1), boundsOf(axes)), axes,
      tensor->openedAt);
}

/// One coordinate for each axis, which is safe to use. Stops early on a path that faults.
static std::optional<SmallVector<Abstract>> locate(Specializer &s, Object &tensor,
                                                   Arguments indices, bool flat) {
  Axes axes = axesOf(tensor);
  if (!flat && indices.size() != axes.size()) {
    rt::failIndexCount(std::ssize(indices), tensor.layout.shape());
    return std::nullopt;
  }
  SmallVector<Abstract> at;
  for (int64_t axis = 0; axis < std::ssize(indices) && !s.paths.gone; ++axis) {
    Result safe = checkIndex(s, axes, flat ? std::nullopt : std::optional(axis), indices[axis]);
    if (!safe)
      return std::nullopt;
    at.push_back(*safe);
  }
  if (!flat || s.paths.gone)
    return at;
  Abstract rest = at.front();
  at.resize(axes.size());
  for (size_t axis = axes.size(); axis-- > 0;) {
    at[axis] = axis == 0 ? rest : s.scalars.compute(MapKind::Rem, {rest, axes[axis].length});
    rest = axis == 0 ? rest : s.scalars.compute(MapKind::Div, {rest, axes[axis].length});
  }
  return at;
}

static Result getElement(Specializer &s, Object &tensor, Arguments indices, bool flat) {
  Value value = s.memory.read(tensor.whole());
  // In a loop, the gradient finds its way back through slices alone.
  if (flat && !s.mode.round && !tensor.isOpen()) {
    Result at = checkIndex(s, axesOf(tensor), std::nullopt, indices[0]);
    if (!at || s.paths.gone)
      return at;
    value = s.dag.slice(s.dag.reshape(value, {ir::sizeOf(value)}), 0, s.scalars.nodeOf(*at), 1);
    return s.scalars.scalarOf(s.dag.reshape(value, {}));
  }
  std::optional<SmallVector<Abstract>> at = locate(s, tensor, indices, flat);
  if (!at || s.paths.gone)
    return at ? Result(Abstract::constant(0)) : std::nullopt;
  for (auto [axis, index] : llvm::enumerate(*at))
    value = s.dag.slice(value, static_cast<int64_t>(axis), s.scalars.nodeOf(index), 1);
  return s.scalars.scalarOf(s.dag.reshape(value, {}));
}

static Result setElement(Specializer &s, Object &tensor, Arguments indices, bool flat,
                         const Abstract &value) {
  if (tensor.readOnly) {
    rt::failReadOnly();
    return std::nullopt;
  }
  std::optional<SmallVector<Abstract>> at = locate(s, tensor, indices, flat);
  if (!at || s.paths.gone)
    return at ? Result(Abstract()) : std::nullopt;
  Object *element = &tensor.whole();
  for (auto [axis, index] : llvm::enumerate(*at))
    element = s.memory.window(*element, static_cast<int64_t>(axis), index, 1);
  return assign(s, *element, s.scalars.nodeOf(value));
}

/// `get`, `set`, and their forms with an array of indices or a flat position.
static Result accessElement(Specializer &s, StringRef name, Arguments arguments) {
  bool sets = name == "set" || name == "setAt" || name == "flatSet";
  Object *tensor = s.heap.deref(arguments[0]);
  if (!tensor)
    return std::nullopt;
  SmallVector<Abstract> indices(arguments.drop_front().drop_back(sets));
  if (name.ends_with("At")) {
    Object *array = s.heap.deref(indices.pop_back_val());
    if (!array)
      return std::nullopt;
    for (int64_t i = 0; i < std::min<int64_t>(array->count, 64); ++i)
      indices.push_back(s.heap.cellAt(*array, i).value);
  }
  bool flat = name.starts_with("flat");
  return sets ? setElement(s, *tensor, indices, flat, arguments.back())
              : getElement(s, *tensor, indices, flat);
}

/// A few rows become a chain of selects, which fuses.
static Value joinRows(Specializer &s, ArrayRef<Value> rows) {
  constexpr size_t longestChain = 16;
  if (rows.size() > longestChain && !s.mode.underContract)
    return s.dag.concat(rows, 0);
  Value number = s.dag.iota({std::ssize(rows), 1});
  Value all = rows.front();
  for (auto [index, row] : llvm::drop_begin(llvm::enumerate(rows)))
    all = s.dag.select(s.dag.map(MapKind::Eq, {number, s.dag.index(static_cast<int64_t>(index))}),
                       row, all);
  return rows.size() == 1 ? all : s.dag.broadcast(all, {std::ssize(rows), ir::sizeOf(rows[0])});
}

static Result tensorOf(Specializer &s, ir::BuiltinOp op, Arguments arguments) {
  SmallVector<Abstract> rows = {arguments[0]};
  SmallVector<Value> pieces;
  Shape shape;
  for (Type level = op.getOperand(0).getType(); isa<ir::ArrayType>(level);
       level = cast<ir::ArrayType>(level).getItem()) {
    shape.push_back(0);
    for (auto [number, reference] : llvm::enumerate(std::exchange(rows, {}))) {
      Object *row = s.heap.deref(reference);
      if (!row || !s.budget.checkLimits() ||
          (number != 0 && row->count != shape.back() &&
           !rt::failRagged(std::ssize(shape) - 1, shape.back(), row->count)))
        return std::nullopt;
      shape.back() = row->count;
      if (!rt::checkShape(dims(shape)))
        return std::nullopt;
      if (!row->holdsObjects())
        pieces.push_back(s.arrayItems.itemsOf(*row));
      for (int64_t i = 0; row->holdsObjects() && i < row->count; ++i)
        rows.push_back(s.heap.cellAt(*row, i).value);
    }
  }
  Type element = s.scalars.typeOf(s.program.typeOf(op.getResult().getType()).dtype);
  Abstract whole =
      s.heap.newTensor(ir::sizeOf(shape) == 0 ? s.dag.zeros(shape, element)
                                              : s.dag.reshape(joinRows(s, pieces), shape));
  Result shaped = arguments.size() > 1 ? view(s, "tensor.reshape", {whole, arguments[1]}) : whole;
  return shaped ? Result(s.heap.newTensor(s.memory.read(*shaped))) : std::nullopt;
}

Result raise(Specializer &s, ir::BuiltinOp op, Arguments arguments) {
  Object *array = s.heap.deref(arguments[0]);
  if (!array)
    return std::nullopt;
  const Stack &stack = array->stack;
  auto isChanged = [](const auto &entry) {
    Object *row = entry.second.value.object;
    return entry.second.written ||
           (row && (row->storage->root->modified || !row->storage->choices.empty()));
  };
  SmallVector<Abstract> pieces;
  for (int64_t i = 0; i < array->count; ++i) {
    Result piece = view(s, "tensor.expandDims", {s.heap.cellAt(*array, i).value, arguments[1]});
    if (!piece || !s.budget.checkLimits())
      return std::nullopt;
    pieces.push_back(*piece);
    // What a loop has stored is one piece.
    int64_t count = stack.rows && i == stack.first ? ir::shapeOf(stack.rows)[0] : 0;
    if (count == 0 ||
        std::any_of(array->cells.lower_bound(i), array->cells.lower_bound(i + count), isChanged))
      continue;
    Shape order = llvm::to_vector<6>(llvm::seq(ir::rankOf(stack.rows)));
    int64_t axis = axisOf(s, piece->object->shape(), arguments[1]).value();
    std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
    pieces.back() = s.heap.newTensor(s.dag.permute(stack.rows, order));
    i += count - 1;
  }
  return Abstract::reference(s.heap.newFilled(s.program.typeOf(op.getResult().getType()), pieces));
}

Result tensorBuiltin(Specializer &s, ir::BuiltinOp op, StringRef name, Arguments arguments) {
  if (name == "slice")
    return slice(s, arguments);
  if (name == "index")
    return index(s, arguments);
  if (llvm::is_contained({"get", "getAt", "flatGet", "set", "setAt", "flatSet"}, name))
    return accessElement(s, name, arguments);
  Object *object = s.heap.deref(arguments[0]);
  if (!object)
    return std::nullopt;
  if (name == "of")
    return tensorOf(s, op, arguments);
  if (name == "checkRank") {
    std::optional<int64_t> named = s.scalars.pin(arguments[1], "an axis");
    bool fits = named && (*named <= object->layout.rank ||
                          rt::failIndexCount(*named, object->layout.shape()));
    return fits ? Result(Abstract()) : std::nullopt;
  }
  if (name == "after")
    return after(s, arguments[1]);
  if (name == "areOperands")
    return Abstract::constant(llvm::all_of(arguments.drop_front(), std::mem_fn(&Abstract::isKnown)),
                              DType::Bool);
  if (name == "rank")
    return Abstract::constant(object->layout.rank, DType::Int32);
  if (name == "size")
    return sizeOf(s, axesOf(*object));
  if (name == "shape")
    return Abstract::reference(s.heap.newFilled(
        s.program.typeOf(op.getResult().getType()),
        llvm::map_to_vector(axesOf(*object), [](const Axis &axis) { return axis.length; })));
  if (name != "extent")
    return unknownBuiltin(op.getBuiltin());
  std::optional<int64_t> axis = axisOf(s, object->shape(), arguments[1]);
  return axis ? Result(axesOf(*object)[*axis].length) : std::nullopt;
}

} // namespace oblea::specializer
