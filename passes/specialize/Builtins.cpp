// The library's builtins, on abstract values. passes/rules/ has those that build one op.
#include "passes/specialize/Calls.h"

namespace oblea::specializer {

using ir::MapKind;

Result unknownBuiltin(const Twine &name) {
  return fault(ErrorCode::UnsupportedBody, "the builtin '" + name + "' cannot be planned");
}

namespace {

/// Gives a primitive its arguments.
class Call final : public PrimitiveCall {
public:
  Call(Specializer &s, Arguments arguments) : PrimitiveCall(s.dag), s(s), arguments(arguments) {}

  Value tensor(size_t position) override { return s.memory.read(arguments[position]); }
  std::optional<SmallVector<Value>> tensors(size_t position) override {
    Object *array = s.heap.deref(arguments[position]);
    if (!array)
      return std::nullopt;
    SmallVector<Value> items;
    for (int64_t i = 0; i < array->count; ++i)
      if (!items.emplace_back(s.memory.read(s.heap.cellAt(*array, i).value)))
        return std::nullopt;
    return items;
  }
  std::optional<int64_t> integer(size_t position, StringRef use) override {
    return s.scalars.pin(arguments[position], use);
  }
  std::optional<Shape> shape(size_t position) override {
    return s.heap.pinAll(arguments[position], "a shape");
  }
  std::optional<std::string> text(size_t position) override {
    Text whole;
    return s.texts.appendText(whole, arguments[position]) ? s.texts.pinText(whole) : std::nullopt;
  }

private:
  Specializer &s;
  Arguments arguments;
};

} // namespace

static Result fail(Specializer &s, Arguments arguments) {
  Text message;
  if (!s.texts.appendText(message, arguments[1]))
    return std::nullopt;
  return s.checking.raise(
      rt::parseErrorCode(arguments[0].object->text.pieces[0]).value_or(ErrorCode::Internal),
      message);
}

static Result isInstance(Specializer &s, Arguments arguments) {
  Object *object = s.heap.modelOf(arguments[0]);
  if (!object && arguments[0] != Abstract::reference(nullptr))
    object = s.heap.deref(arguments[0]);
  if (!object && arguments[0].kind == Abstract::Conflict)
    return std::nullopt;
  return Abstract::constant(
      object && llvm::is_contained(object->type->supertypes, arguments[1].object->text.pieces[0]),
      DType::Bool);
}

bool checkDerivative(Specializer &s, MapKind kind, const TypeInfo &result) {
  // The check before the program runs cannot see behind function values and virtual calls.
  return kind != MapKind::Rem || !rt::isFloat(result.dtype) || !s.mode.differentiating ||
         rt::fail(ErrorCode::UnsupportedBody, "'%' on floats has no derivative; write it with "
                                              "floor, or move it into a @NoGrad function");
}

Result map(Specializer &s, MapKind kind, Arguments inputs, const TypeInfo &result) {
  if (!checkDerivative(s, kind, result))
    return std::nullopt;
  bool divides = (kind == MapKind::Div || kind == MapKind::Rem) && !rt::isFloat(result.dtype);
  const Text byZero{{"integer division by zero"}};
  if (!result.isReference()) {
    Abstract faults =
        divides ? s.scalars.compute(MapKind::Eq, {inputs[1], Abstract::constant(0, result.dtype)})
                : Abstract::constant(0);
    if (!faults.isKnown())
      s.checking.addCheck(faults.node, ErrorCode::Arithmetic, byZero);
    else if (s.scalars.pin(faults, "") == 1)
      return s.checking.raise(ErrorCode::Arithmetic, byZero);
    Abstract value = s.scalars.compute(kind, inputs, result.dtype);
    s.ranges.note(kind, inputs, value);
    return value;
  }

  SmallVector<Value, 3> nodes;
  Shape shape;
  for (const Abstract &input : inputs) {
    if (!nodes.emplace_back(s.memory.read(input)))
      return std::nullopt;
    std::optional<Shape> common = broadcastShapes(shape, ir::shapeOf(nodes.back()));
    if (!common)
      return fault(ErrorCode::Shape, "shapes " + rt::toString(dims(shape)) + " and " +
                                         rt::toString(dims(ir::shapeOf(nodes.back()))) +
                                         " do not broadcast together");
    shape = *common;
  }
  if (!rt::checkShape(dims(shape)))
    return std::nullopt;
  if (divides && ir::sizeOf(shape) != 0) {
    Value isZero = s.dag.map(MapKind::Eq, {nodes[1], s.dag.number(ir::elementOf(nodes[1]), 0)});
    s.checking.addCheck(s.dag.reduceToScalar(ir::ReduceKind::Max, isZero), ErrorCode::Arithmetic,
                        byZero);
  }
  return s.heap.newTensor(s.dag.map(kind, nodes, s.scalars.typeOf(result.dtype)));
}

Result assign(Specializer &s, Object &tensor, Value source, Value mask) {
  if (s.mode.noGrad)
    source = s.dag.detach(source, s.mode.noGrad->stop.depth);
  return s.assignments.assign(tensor, {s.dag.broadcast(source, tensor.shape()), mask})
             ? Result(Abstract())
             : std::nullopt;
}

static Result assignTo(Specializer &s, Arguments arguments, Value target) {
  Value source = s.memory.read(arguments[1]);
  if (!source)
    return std::nullopt;
  ArrayRef<int64_t> shape = ir::shapeOf(target);
  if (!ir::broadcastsTo(ir::shapeOf(source), shape))
    return fault(ErrorCode::Shape, "cannot assign shape " +
                                       rt::toString(dims(ir::shapeOf(source))) + " to shape " +
                                       rt::toString(dims(shape)));
  return assign(s, *s.heap.deref(arguments[0]), source);
}

static Result primitive(Specializer &s, StringRef name, Arguments arguments) {
  if (name == "iota")
    return iota(s, arguments[0]);
  if (name == "isRowwise")
    return isRowwise(s, arguments);
  if (name == "same") {
    ++s.heap.comparisons;
    Object *left = s.heap.deref(arguments[0]);
    Object *right = left ? s.heap.deref(arguments[1]) : nullptr;
    return right && s.heap.checkIdentity(*left, "this compares a tensor") &&
                   s.heap.checkIdentity(*right, "this compares a tensor")
               ? Result(Abstract::constant(&left->whole().origin() == &right->whole().origin(),
                                           DType::Bool))
               : std::nullopt;
  }
  Value source = s.memory.read(arguments[0]);
  if (!source)
    return std::nullopt;
  if (name == "tensor" || name == "detach")
    return s.heap.newTensor(name == "detach" && s.mode.gradientDepth ? s.dag.detach(source)
                                                                     : source);
  if (name == "slope") {
    if (!s.mode.gradientDepth || ir::elementOf(source).isInteger())
      return arguments[0];
    Result slope = s.interpreter.dispatch(ir::applySelector, arguments[2]);
    return slope ? Result(s.heap.newTensor(
                       s.dag.slope(source, s.memory.read(arguments[1]), s.memory.read(*slope))))
                 : std::nullopt;
  }
  if (name == "assign")
    return assignTo(s, arguments, source);
  if (name != "axis")
    return unknownBuiltin("prim." + name);
  std::optional<int64_t> axis = axisOf(s, ir::shapeOf(source), arguments[1]);
  return axis ? Result(Abstract::constant(*axis)) : std::nullopt;
}

Result builtin(Specializer &s, ir::BuiltinOp op, Arguments arguments) {
  if (op.getEffect() && s.mode.fuseStart)
    return refuse(Fusibility::ofEffect(op));
  if (op.getEffect() && !setsElement(op))
    return fault(ErrorCode::UnsupportedBody,
                 *op.getEffect() + " cannot be part of a transformed function");
  if (op.getBuiltin() == "prim.isDifferentiated")
    return Abstract::constant(s.mode.differentiating, DType::Bool);
  if (op.getBuiltin() == "prim.isOnGpu")
    return Abstract::constant(s.request.isOnlyForGpu, DType::Bool);
  if (op.getBuiltin() == "prim.prefersReplacing")
    return Abstract::constant(
        arguments[0].object && arguments[1].object &&
            s.memory.prefersReplacing(*arguments[0].object, *arguments[1].object),
        DType::Bool);
  if (op.getBuiltin() == "prim.isFixed")
    return Abstract::constant(!(arguments[0].object && arguments[0].object->isOpen()), DType::Bool);
  for (const Abstract &argument : arguments) {
    if (!argument.object || !argument.object->isOpen())
      continue;
    Result result = openBuiltin(s, op, arguments, argument.object->openedAt);
    // `Vmap` goes on to try its items one by one.
    if (!result && !s.mode.batchStart && !s.request.missingStatics &&
        rt::pendingError().code != ErrorCode::Interrupted)
      s.heap.close(*argument.object);
    return result;
  }
  if (op.getBuiltin() == "tensor.broadcastTo")
    return broadcastTo(s, arguments);
  auto [family, name] = op.getBuiltin().split('.');
  if (family == "map")
    return map(s, ir::symbolizeMapKind(name).value(), arguments,
               s.program.typeOf(op.getResult().getType()));
  if (const Primitive *known = findPrimitive(op.getBuiltin())) {
    Call given(s, arguments);
    Value node = known->build(given);
    return node ? Result(s.heap.newTensor(node)) : std::nullopt;
  }
  if (findViewPrimitive(op.getBuiltin()))
    return view(s, op.getBuiltin(), arguments);
  if (op.getBuiltin() == "prim.raise")
    return raise(s, op, arguments);
  if (family == "prim")
    return primitive(s, name, arguments);
  if (family == "tensor")
    return tensorBuiltin(s, op, name, arguments);
  if (family == "string")
    return stringBuiltin(s, op, arguments);
  // A plan may run at any later time, so it always draws.
  if (op.getBuiltin() == "blanks.tensor")
    return Abstract::reference(nullptr);
  if (family == "fail")
    return fail(s, arguments);
  if (family == "object")
    return isInstance(s, arguments);
  if (op.getBuiltin() == "tree.find")
    return s.trees.findInstances(arguments[0], s.program.typeOf(op.getResult().getType()));
  if (op.getBuiltin() == "tree.leaves" || op.getBuiltin() == "tree.names")
    return s.trees.tree(arguments, s.program.typeOf(op.getResult().getType()), name == "names");
  return unknownBuiltin(op.getBuiltin());
}

} // namespace oblea::specializer
