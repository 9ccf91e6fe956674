// The builtins that inspect a tensor, view it, or read or write one element.
#include "passes/specialize/Calls.h"

#include "runtime/tensor/Tensor.h"

namespace oblea::specializer {

using ir::MapKind;

std::optional<int64_t> axisOf(Specializer &s, ArrayRef<int64_t> shape, const Abstract &axis) {
  std::optional<int64_t> written = s.scalars.pin(axis, "an axis");
  return written ? rt::resolveAxis(*written, dims(shape)) : std::nullopt;
}

Result view(Specializer &s, StringRef name, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  if (!tensor)
    return std::nullopt;
  std::optional<Shape> numbers = Shape();
  for (const Abstract &argument : arguments.drop_front()) {
    if (argument.kind >= Abstract::Reference)
      numbers = s.heap.pinAll(argument, "a shape");
    else if (std::optional<int64_t> number =
                 s.scalars.pin(argument, findViewPrimitive(name)->integer);
             number && numbers)
      numbers->push_back(*number);
    else
      return std::nullopt;
  }
  if (!numbers)
    return std::nullopt;
  ViewStep step = ViewStep::of(name, *numbers);
  std::optional<rt::View> derived = step.derive(tensor->layout, dims(*numbers));
  if (!derived)
    return std::nullopt;
  rt::Dims shape = derived->layout.shape();
  return Abstract::reference(
      s.memory.newView(*tensor, {shape.data(), shape.size()}, std::move(step)));
}

static Result slice(Specializer &s, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  std::optional<int64_t> axis = tensor ? axisOf(s, tensor->shape(), arguments[1]) : std::nullopt;
  if (!axis)
    return std::nullopt;
  int64_t extent = tensor->shape()[*axis];
  auto clamp = [&](const Abstract &position) {
    return s.ranges.clamp(s.ranges.fromEnd(position, extent), extent);
  };
  Abstract start = clamp(arguments[2]);
  Abstract zero = Abstract::constant(0);
  Abstract count =
      s.scalars.compute(MapKind::Max, {s.ranges.difference(clamp(arguments[3]), start), zero});
  s.loops.hasMetOpenSlice |= !count.isKnown();
  if (std::optional<Abstract> usual = !count.isKnown() && s.loops.checksSlices
                                          ? s.ranges.distance(arguments[3], arguments[2])
                                          : std::nullopt) {
    int64_t wanted = std::clamp<int64_t>(s.scalars.pin(*usual, "").value(), 0, extent);
    s.checking.addCheck(
        s.scalars.compute(MapKind::Ne, {count, Abstract::constant(wanted)}).node,
        ErrorCode::UnsupportedBody,
        {{"the slice from ",
          " runs off its axis; where data decides a slice's position, its length cannot change"},
         {{arguments[2], {}}}});
    count = Abstract::constant(wanted);
    start = s.scalars.compute(MapKind::Min, {start, Abstract::constant(extent - wanted)});
  }
  std::optional<int64_t> length = s.scalars.pin(count, "a slice's length");
  return length ? Result(Abstract::reference(s.memory.window(*tensor, *axis, start, *length)))
                : std::nullopt;
}

static Result index(Specializer &s, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  std::optional<int64_t> axis = tensor ? axisOf(s, tensor->shape(), arguments[1]) : std::nullopt;
  if (!axis)
    return std::nullopt;
  int64_t extent = tensor->shape()[*axis];
  Result at = s.checking.checkIndex(s.ranges.fromEnd(arguments[2], extent), extent, arguments[2],
                                    "axis " + Twine(*axis) + " of shape " +
                                        rt::toString(tensor->layout.shape()));
  if (!at || s.paths.gone)
    return at;
  Shape shape(tensor->shape());
  shape.erase(shape.begin() + *axis);
  return Abstract::reference(s.memory.newView(*s.memory.window(*tensor, *axis, *at, 1), shape));
}

/// One coordinate for each axis, which is safe to use. Stops early on a path that faults.
static std::optional<SmallVector<Abstract>> locate(Specializer &s, ArrayRef<int64_t> shape,
                                                   Arguments indices, bool flat) {
  if (!flat && indices.size() != shape.size()) {
    rt::failIndexCount(std::ssize(indices), dims(shape));
    return std::nullopt;
  }
  SmallVector<Abstract> at;
  for (size_t axis = 0; axis < indices.size() && !s.paths.gone; ++axis) {
    Result safe =
        s.checking.checkIndex(indices[axis], flat ? ir::sizeOf(shape) : shape[axis], indices[axis],
                              (flat ? "" : "axis " + std::to_string(axis) + " of ") + "shape " +
                                  rt::toString(dims(shape)));
    if (!safe)
      return std::nullopt;
    at.push_back(*safe);
  }
  if (!flat || s.paths.gone)
    return at;
  Abstract rest = at.front();
  at.resize(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    Abstract extent = Abstract::constant(shape[axis]);
    at[axis] = axis == 0 ? rest : s.scalars.compute(MapKind::Rem, {rest, extent});
    rest = axis == 0 ? rest : s.scalars.compute(MapKind::Div, {rest, extent});
  }
  return at;
}

static Result getElement(Specializer &s, Object &tensor, Arguments indices, bool flat) {
  Value value = s.memory.read(tensor);
  // In a loop, the gradient finds its way back through slices alone.
  if (flat && !s.mode.round) {
    Result at = s.checking.checkIndex(indices[0], ir::sizeOf(value), indices[0],
                                      "shape " + rt::toString(tensor.layout.shape()));
    if (!at || s.paths.gone)
      return at;
    value = s.dag.slice(s.dag.reshape(value, {ir::sizeOf(value)}), 0, s.scalars.nodeOf(*at), 1);
    return s.scalars.scalarOf(s.dag.reshape(value, {}));
  }
  std::optional<SmallVector<Abstract>> at = locate(s, tensor.shape(), indices, flat);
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
  std::optional<SmallVector<Abstract>> at = locate(s, tensor.shape(), indices, flat);
  if (!at || s.paths.gone)
    return at ? Result(Abstract()) : std::nullopt;
  Object *element = &tensor;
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

Result raise(Specializer &s, ir::BuiltinOp op, Arguments arguments) {
  Object *array = s.heap.deref(arguments[0]);
  if (!array)
    return std::nullopt;
  const Stack &stack = array->stack;
  auto isChanged = [](const auto &entry) { return entry.second.written; };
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
  if (name == "of") {
    if (!rt::checkShape({&object->count, 1}))
      return std::nullopt;
    Abstract flat = s.heap.newTensor(s.arrayItems.itemsOf(*object));
    Result shaped = arguments.size() > 1 ? view(s, "tensor.reshape", {flat, arguments[1]}) : flat;
    return shaped ? Result(s.heap.newTensor(s.memory.read(*shaped))) : std::nullopt;
  }
  if (name == "rank")
    return Abstract::constant(object->layout.rank, DType::Int32);
  if (name == "size")
    return Abstract::constant(object->layout.size());
  if (name == "shape")
    return Abstract::reference(
        s.heap.newFilled(s.program.typeOf(op.getResult().getType()),
                         llvm::map_to_vector(object->shape(), [](int64_t extent) {
                           return Abstract::constant(extent);
                         })));
  if (name != "extent")
    return unknownBuiltin(op.getBuiltin());
  std::optional<int64_t> axis = axisOf(s, object->shape(), arguments[1]);
  return axis ? Result(Abstract::constant(object->shape()[*axis])) : std::nullopt;
}

} // namespace oblea::specializer
