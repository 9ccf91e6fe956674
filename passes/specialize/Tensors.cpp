// Views and writes. A read replays a tensor's views on its storage's current contents; a write
// undoes them, and gives the storage new contents.
#include "passes/specialize/Specializer.h"
#include "runtime/Tensor.h"

namespace oblea::specializer {

using ir::MapKind;

Abstract Specializer::newTensor(Value contents) {
  Object *tensor = newObject(rt::tensorType(ir::toDType(ir::elementOf(contents))));
  tensor->layout = rt::Layout::rowMajor(dims(ir::shapeOf(contents)));
  bytes += sizeof(Storage);
  tensor->storage = &storages.emplace_back(
      Storage{{Abstract::data(contents), tensor->birth, false, true}, tensor});
  return Abstract::reference(tensor);
}

Object *Specializer::newView(Object &parent, const rt::Layout &layout, ViewStep step) {
  Object *view = newObject(*parent.type);
  view->storage = parent.storage;
  view->parent = &parent;
  view->layout = layout;
  view->offset = parent.offset;
  view->readOnly = parent.readOnly || step.kind == ViewStep::Broadcast;
  view->step = std::move(step);
  return view;
}

Abstract Specializer::chooseTensor(Value condition, Object &yes, Object &no) {
  Abstract chosen = newTensor(dag.select(condition, read(yes), read(no)));
  Storage &storage = *chosen.object->storage;
  storage.choices = {&yes, &no};
  storage.condition = condition;
  storage.version = storageVersion;
  return chosen;
}

void Specializer::refresh(Storage &storage) {
  auto isStale = [&](Storage *other) {
    return !other->choices.empty() && other->version != storageVersion;
  };
  SmallVector<Storage *> stack = {&storage};
  while (!stack.empty()) {
    Storage *top = stack.back();
    if (!isStale(top)) {
      stack.pop_back();
    } else if (const auto *next = llvm::find_if(
                   top->choices, [&](Object *side) { return isStale(side->storage); });
               next != top->choices.end()) {
      stack.push_back((*next)->storage);
    } else {
      top->contents.value = Abstract::data(
          dag.select(top->condition, read(*top->choices[0]), read(*top->choices[1])));
      top->version = storageVersion;
    }
  }
}

Value Specializer::read(const Abstract &operand) {
  if (operand.kind < Abstract::Reference)
    return nodeOf(operand);
  Object *tensor = deref(operand);
  return tensor ? read(*tensor) : Value();
}

Value Specializer::readOverlaid(Object &tensor) {
  refresh(*tensor.storage);
  Value contents = tensor.storage->contents.value.node;
  SmallVector<Object *> views;
  Object *known = &tensor;
  for (; known->parent && known->viewedFrom != contents; known = known->parent)
    views.push_back(known);
  Value value = known->parent ? known->viewed : contents;
  for (Object *view : llvm::reverse(views)) {
    const ViewStep &step = view->step;
    value = step.kind == ViewStep::Reshape   ? dag.reshape(settle(value), view->shape())
            : step.kind == ViewStep::Permute ? dag.permute(settle(value), step.order)
            : step.kind == ViewStep::Broadcast
                ? dag.broadcast(settle(value), view->shape())
                : sliceThroughOverlays(value, step.axis, step.start, view->shape()[step.axis]);
    view->viewed = value;
    view->viewedFrom = contents;
  }
  return value;
}

/// The parameter would have to see the new elements and stay a variable in the others.
static bool failAliasedParameter() {
  return rt::fail(ErrorCode::UnsupportedBody,
                  "this writes to the memory of a tensor that Grad is differentiating; assign to "
                  "the parameter itself, or pass a copy()");
}

bool Specializer::assign(Object &tensor, Value contents, bool fromCopy) {
  if (tensor.storage->copies > (fromCopy ? 1 : 0))
    return failAliasedParameter();
  if (tensor.readOnly)
    return rt::failReadOnly();
  if (!rt::checkStack() || !checkLimits())
    return false;
  for (Object *view = &tensor; view->parent; view = view->parent) {
    const ViewStep &step = view->step;
    ArrayRef<int64_t> whole = view->parent->shape();
    if (step.kind == ViewStep::Reshape) {
      contents = dag.reshape(contents, whole);
    } else if (step.kind == ViewStep::Permute) {
      contents = dag.permute(contents, inversePermutation(step.order));
    } else {
      contents = overlay(readOverlaid(*view->parent), step.axis, step.start, contents);
    }
  }
  Storage &storage = *tensor.storage;
  if (!storage.choices.empty())
    return assign(*storage.choices[0],
                  dag.select(storage.condition, contents, read(*storage.choices[0]))) &&
           assign(*storage.choices[1],
                  dag.select(storage.condition, read(*storage.choices[1]), contents));
  write(storage.contents, Abstract::data(contents));
  storage.root->modified = true;
  ++heapVersion;
  if (storage.root->source)
    return assign(*storage.root->source, contents, true);
  return !storage.root->real || updateOverlapping(*storage.root);
}

ArrayRef<int32_t> Specializer::sharersOf(rt::Object *tensor) {
  if (tensorsByStorage.empty())
    for (auto [number, real] : llvm::enumerate(request.signature.objects()))
      if (real->type->kind == TypeInfo::Tensor)
        tensorsByStorage[request.signature.memoryOf(static_cast<int32_t>(number))].push_back(
            static_cast<int32_t>(number));
  return tensorsByStorage[request.signature.memoryOf(request.signature.numberOf(tensor))];
}

/// Other arguments may be views of the memory that was written. This is rare, so it is done in the
/// one way that is always right: by looking up, for each of their elements, who wrote to its
/// address.
bool Specializer::updateOverlapping(Object &written) {
  auto position = [&](Object &tensor) {
    auto *real = static_cast<rt::Tensor *>(tensor.real);
    return fetch({rt::Opcode::Position, DType::Int64, tensor.number},
                 std::bit_cast<int64_t>(real->data) / rt::byteSize(real->dtype()));
  };
  auto addresses = [&](Object &tensor, int64_t first) {
    Value sum = dag.broadcast(dag.index(first), tensor.shape());
    for (int64_t axis = 0; axis < tensor.layout.rank; ++axis)
      sum = dag.map(MapKind::Add,
                    {sum, dag.map(MapKind::Mul, {dag.coordinate(tensor.shape(), axis),
                                                 dag.index(tensor.layout.steps[axis])})});
    return dag.reshape(sum, {tensor.layout.size()});
  };
  for (int32_t number : sharersOf(written.real)) {
    Object &other = *adopt(request.signature.objects()[number]).object;
    if (&other == &written || other.layout.size() == 0 || written.layout.size() == 0)
      continue;
    if (other.real->type != written.real->type ||
        static_cast<rt::Tensor *>(other.real)->misalignment() !=
            static_cast<rt::Tensor *>(written.real)->misalignment())
      return rt::fail(ErrorCode::UnsupportedBody,
                      "this writes to memory that another tensor divides into different elements; "
                      "pass a copy of one of them");
    auto [low, high] = written.layout.span();
    auto [otherLow, otherHigh] = other.layout.span();
    Abstract apart = compute(MapKind::Sub, {position(other), position(written)});
    Abstract overlaps =
        compute(MapKind::And,
                {compute(MapKind::Lt, {apart, Abstract::constant(high - otherLow)}),
                 compute(MapKind::Lt, {Abstract::constant(low - otherHigh), apart})},
                DType::Bool);
    if (pin(overlaps, "") == 0)
      continue;
    if (other.storage->copies)
      return failAliasedParameter();
    int64_t distance = pin(apart, "").value_or(0);
    int64_t first = std::min(low, distance + otherLow);
    Shape flat = {written.layout.size()};
    Value writers =
        dag.scatterAdd(dag.map(MapKind::Add, {dag.iota(flat), dag.index(1)}), 0,
                       addresses(written, -first), std::max(high, distance + otherHigh) - first);
    Value writer = dag.map(
        MapKind::Sub, {dag.gather(writers, 0, addresses(other, distance - first)), dag.index(1)});
    Value fresh = dag.gather(dag.reshape(read(written), flat), 0,
                             dag.map(MapKind::Max, {writer, dag.index(0)}));
    Value isHit = dag.reshape(dag.map(MapKind::Le, {dag.index(0), writer}), other.shape());
    write(other.storage->contents,
          Abstract::data(dag.select(isHit, dag.reshape(fresh, other.shape()), read(other))));
  }
  return true;
}

Result Specializer::view(rt::ViewKind kind, Arguments arguments) {
  Object *tensor = deref(arguments[0]);
  if (!tensor)
    return std::nullopt;
  std::optional<Shape> numbers = Shape();
  for (const Abstract &argument : arguments.drop_front()) {
    if (argument.kind >= Abstract::Reference)
      numbers = pinAll(argument, "a shape");
    else if (std::optional<int64_t> axis = pin(argument, "an axis"); axis && numbers)
      numbers->push_back(*axis);
    else
      return std::nullopt;
  }
  std::optional<rt::View> derived =
      numbers ? rt::deriveView(kind, tensor->layout, dims(*numbers)) : std::nullopt;
  if (!derived)
    return std::nullopt;
  ViewStep step;
  if (kind == rt::ViewKind::BroadcastTo)
    step.kind = ViewStep::Broadcast;
  if (kind == rt::ViewKind::Transpose || kind == rt::ViewKind::Permute ||
      kind == rt::ViewKind::SwapAxes)
    step = {ViewStep::Permute, Shape(ArrayRef(derived->order).take_front(derived->layout.rank))};
  Object *result = newView(*tensor, derived->layout, std::move(step));
  return derived->needsCopy ? newTensor(read(*result)) : Abstract::reference(result);
}

std::optional<int64_t> Specializer::axisOf(ArrayRef<int64_t> shape, const Abstract &axis) {
  std::optional<int64_t> written = pin(axis, "an axis");
  return written ? rt::resolveAxis(*written, dims(shape)) : std::nullopt;
}

Object *Specializer::window(Object &tensor, int64_t axis, const Abstract &start, int64_t length) {
  rt::Layout layout = tensor.layout;
  layout.extents[axis] = length;
  Object *view = newView(tensor, layout, {ViewStep::Slice, {}, axis, nodeOf(start)});
  view->offset = compute(
      MapKind::Add,
      {tensor.offset, compute(MapKind::Mul, {start, Abstract::constant(layout.steps[axis])})});
  return view;
}

Abstract Specializer::fromEnd(const Abstract &position, int64_t extent) {
  return compute(MapKind::Select,
                 {compute(MapKind::Lt, {position, Abstract::constant(0)}),
                  compute(MapKind::Add, {position, Abstract::constant(extent)}), position});
}

Result Specializer::slice(Arguments arguments) {
  Object *tensor = deref(arguments[0]);
  std::optional<int64_t> axis = tensor ? axisOf(tensor->shape(), arguments[1]) : std::nullopt;
  if (!axis)
    return std::nullopt;
  int64_t extent = tensor->shape()[*axis];
  Abstract zero = Abstract::constant(0);
  auto clamp = [&](const Abstract &position) {
    return compute(MapKind::Min, {compute(MapKind::Max, {fromEnd(position, extent), zero}),
                                  Abstract::constant(extent)});
  };
  Abstract start = clamp(arguments[2]);
  std::optional<int64_t> length =
      pin(compute(MapKind::Max, {compute(MapKind::Sub, {clamp(arguments[3]), start}), zero}),
          "a slice's length");
  return length ? Result(Abstract::reference(window(*tensor, *axis, start, *length)))
                : std::nullopt;
}

Result Specializer::index(Arguments arguments) {
  Object *tensor = deref(arguments[0]);
  std::optional<int64_t> axis = tensor ? axisOf(tensor->shape(), arguments[1]) : std::nullopt;
  if (!axis)
    return std::nullopt;
  int64_t extent = tensor->shape()[*axis];
  Result at =
      checkIndex(fromEnd(arguments[2], extent), extent, arguments[2],
                 "axis " + Twine(*axis) + " of shape " + rt::toString(tensor->layout.shape()));
  if (!at || gone)
    return at;
  rt::Layout layout;
  for (int64_t i = 0; i < tensor->layout.rank; ++i)
    if (i != *axis)
      layout.append(tensor->layout.extents[i], tensor->layout.steps[i]);
  return Abstract::reference(newView(*window(*tensor, *axis, *at, 1), layout, {}));
}

Result Specializer::element(const Abstract &tensor, Arguments indices, bool flat) {
  Value value = read(tensor);
  if (!value)
    return std::nullopt;
  rt::Dims shape = dims(ir::shapeOf(value));
  if (flat) {
    value = dag.reshape(value, {ir::sizeOf(value)});
  } else if (indices.size() != shape.size()) {
    rt::failIndexCount(std::ssize(indices), shape);
    return std::nullopt;
  }
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis) {
    Result at = checkIndex(indices[axis], ir::shapeOf(value)[axis], indices[axis],
                           (flat ? "" : "axis " + std::to_string(axis) + " of ") + "shape " +
                               rt::toString(shape));
    if (!at || gone)
      return at;
    value = dag.slice(value, axis, nodeOf(*at), 1);
  }
  return scalarOf(dag.reshape(value, {}));
}

} // namespace oblea::specializer
