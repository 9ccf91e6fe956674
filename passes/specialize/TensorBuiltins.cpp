// The builtins that inspect a tensor, view it or read one element.
#include "passes/specialize/Calls.h"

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
  Abstract zero = Abstract::constant(0);
  auto clamp = [&](const Abstract &position) {
    return s.scalars.compute(
        MapKind::Min, {s.scalars.compute(MapKind::Max, {s.scalars.fromEnd(position, extent), zero}),
                       Abstract::constant(extent)});
  };
  Abstract start = clamp(arguments[2]);
  std::optional<int64_t> length = s.scalars.pin(
      s.scalars.compute(MapKind::Max,
                        {s.scalars.compute(MapKind::Sub, {clamp(arguments[3]), start}), zero}),
      "a slice's length");
  return length ? Result(Abstract::reference(s.memory.window(*tensor, *axis, start, *length)))
                : std::nullopt;
}

static Result index(Specializer &s, Arguments arguments) {
  Object *tensor = s.heap.deref(arguments[0]);
  std::optional<int64_t> axis = tensor ? axisOf(s, tensor->shape(), arguments[1]) : std::nullopt;
  if (!axis)
    return std::nullopt;
  int64_t extent = tensor->shape()[*axis];
  Result at = s.checking.checkIndex(s.scalars.fromEnd(arguments[2], extent), extent, arguments[2],
                                    "axis " + Twine(*axis) + " of shape " +
                                        rt::toString(tensor->layout.shape()));
  if (!at || s.paths.gone)
    return at;
  Shape shape(tensor->shape());
  shape.erase(shape.begin() + *axis);
  return Abstract::reference(s.memory.newView(*s.memory.window(*tensor, *axis, *at, 1), shape));
}

static Result element(Specializer &s, const Abstract &tensor, Arguments indices, bool flat) {
  Value value = s.memory.read(tensor);
  if (!value)
    return std::nullopt;
  rt::Dims shape = dims(ir::shapeOf(value));
  if (flat) {
    value = s.dag.reshape(value, {ir::sizeOf(value)});
  } else if (indices.size() != shape.size()) {
    rt::failIndexCount(std::ssize(indices), shape);
    return std::nullopt;
  }
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis) {
    Result at = s.checking.checkIndex(indices[axis], ir::shapeOf(value)[axis], indices[axis],
                                      (flat ? "" : "axis " + std::to_string(axis) + " of ") +
                                          "shape " + rt::toString(shape));
    if (!at || s.paths.gone)
      return at;
    value = s.dag.slice(value, axis, s.scalars.nodeOf(*at), 1);
  }
  return s.scalars.scalarOf(s.dag.reshape(value, {}));
}

Result tensorBuiltin(Specializer &s, ir::BuiltinOp op, StringRef name, Arguments arguments) {
  if (name == "slice")
    return slice(s, arguments);
  if (name == "index")
    return index(s, arguments);
  if (name == "get" || name == "flatGet")
    return element(s, arguments[0], arguments.drop_front(), name == "flatGet");
  // The indices of `getAt` are its second argument.
  Object *object = s.heap.deref(name == "getAt" ? arguments[1] : arguments[0]);
  if (!object)
    return std::nullopt;
  if (name == "getAt") {
    SmallVector<Abstract> indices;
    for (int64_t i = 0; i < std::min<int64_t>(object->count, 64); ++i)
      indices.push_back(s.heap.cellAt(*object, i).value);
    return element(s, arguments[0], indices, false);
  }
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
