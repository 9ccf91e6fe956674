// The typing rules of the transforms. What their bodies may do is the legality pass's business.
#include "frontend/check/Program.h"

namespace oblea::check {
namespace {

using ir::TransformKind;

bool canHaveGradient(Type type) {
  if (auto array = dyn_cast<ir::ArrayType>(type))
    return canHaveGradient(array.getItem());
  if (auto handle = dyn_cast<ir::HandleType>(type))
    return isFloat(handle.getElement());
  return isFloat(type) || isa<ir::ObjectType>(type);
}

/// Of a float, or of a tensor or an array of them. Else null.
Type floatIn(Type type) {
  if (auto array = dyn_cast<ir::ArrayType>(type))
    type = array.getItem();
  else if (auto handle = dyn_cast<ir::HandleType>(type))
    type = handle.getElement();
  return isFloat(type) ? type : Type();
}

/// Finds the type of one transform of one function. Each method gives null after an error.
class Typing {
public:
  Typing(Program &program, const Scope &scope, const TransformRequest &request, FunctionType target)
      : inputs(target.getInputs()), program(program), scope(scope), request(request),
        name(ir::nameOf(request.kind)), value(program.resultOf(target)) {}

  /// Also changes `inputs` to those of the transformed function.
  Type result() {
    switch (request.kind) {
    case TransformKind::Grad:
    case TransformKind::GradAll:
      return gradient();
    case TransformKind::Jvp:
    case TransformKind::Vjp:
      return product();
    case TransformKind::Jacobian:
    case TransformKind::Hessian:
      return jacobian();
    case TransformKind::Vmap:
    case TransformKind::VmapAxes:
      return mapped();
    case TransformKind::Unreached:
      return gradient() ? arrayOf(ir::StringType::get(&program.context)) : Type();
    default:
      return value;
    }
  }

  /// For a Hessian, before the gradient under it is taken.
  bool hasHessian() { return scalarLoss() && flatParameter(); }

  SmallVector<Type> inputs;

private:
  Type refuse(const Twine &message, StringRef advice = "") {
    Diagnostic &diagnostic =
        program.error(scope, ErrorCode::UnsupportedBody, *request.node, message);
    if (!advice.empty())
      diagnostic.note(advice.str());
    return {};
  }

  Type arrayOf(Type item) { return ir::ArrayType::get(&program.context, item); }

  Type pairOf(Type first, Type second) {
    Class *pair = program.instantiateClass(*program.core.classes.lookup("GradResult"),
                                           {first, second}, scope, *request.node);
    return pair ? pair->type : Type();
  }

  /// What is differentiated: an object's first field, but the `grads` of a `GradResult`.
  Type differentiated() {
    Class *object = program.classOf(value);
    if (!object || program.resolve(*object).fields.empty() || !object->fields[0].type)
      return value;
    return object->fields[program.isGradResult(value)].type;
  }

  Type scalarLoss() {
    Type loss = differentiated();
    if (isFloat(loss))
      return loss;
    if (program.isGradResult(value))
      return refuse("this function's gradient is " + ir::spell(loss) + ", but " + name +
                        " needs a float scalar",
                    "use Hessian, or differentiate a function that reduces it, such as "
                    "(x, v) -> Tensor.dot(g(x).grads, v)");
    return refuse(name + " needs a function with a float scalar result, not " + ir::spell(value),
                  isa<ir::HandleType>(value)
                      ? "reduce the result with sum() or mean(), or use Jacobian"
                      : "");
  }

  Type parameter() {
    int64_t number = std::max<int64_t>(request.operand, 0);
    if (number >= std::ssize(inputs))
      return refuse("the function has " + counted(inputs.size(), "parameter") + ", and " + name +
                    " counts them from 0");
    if (!canHaveGradient(inputs[number]))
      return refuse("a parameter of type " + ir::spell(inputs[number]) + " has no gradient",
                    (name + "<N> picks parameter N").str());
    return inputs[number];
  }

  /// Gives its floats' type.
  Type flatParameter() {
    Type type = parameter();
    if (type && !floatIn(type))
      return refuse(name + " needs a parameter that is a float or a tensor, not " + ir::spell(type),
                    "Jvp and Vjp take any parameter that Grad does");
    return type ? floatIn(type) : type;
  }

  Type allParameters() {
    int64_t count = request.operand < 0 ? std::ssize(inputs) : request.operand;
    if (count < 1 || count > std::ssize(inputs))
      return refuse("the function has " + counted(inputs.size(), "parameter") +
                    ", and GradAll takes from 1 to that many");
    if (!llvm::all_equal(ArrayRef(inputs).take_front(count)))
      return refuse(
          "GradAll needs parameters of one type",
          "GradAll<K> takes only the first K, and Grad takes an object or array of any tensors");
    if (!canHaveGradient(inputs[0]))
      return refuse("a parameter of type " + ir::spell(inputs[0]) + " has no gradient");
    return arrayOf(inputs[0]);
  }

  Type gradient() {
    Type loss = scalarLoss();
    Type grads = !loss                                    ? Type()
                 : request.kind == TransformKind::GradAll ? allParameters()
                                                          : parameter();
    return grads ? pairOf(program.isGradResult(value) ? loss : value, grads) : Type();
  }

  Type product() {
    if (!canHaveGradient(value))
      return refuse(name + " needs a function whose result holds floats, not " + ir::spell(value));
    Type chosen = parameter();
    if (!chosen)
      return {};
    bool isForward = request.kind == TransformKind::Jvp;
    inputs.push_back(isForward ? chosen : value);
    return pairOf(value, isForward ? value : chosen);
  }

  Type jacobian() {
    if (!floatIn(differentiated()))
      return refuse(name + " needs a function whose result is a float or a tensor of floats, not " +
                    ir::spell(value));
    Type element = flatParameter();
    Type shown = request.kind == TransformKind::Hessian
                     ? program.resolve(*program.classOf(value)).fields[0].type
                     : value;
    return element ? pairOf(shown, ir::HandleType::get(&program.context, element)) : Type();
  }

  bool canMap(Type type) {
    if (auto array = dyn_cast<ir::ArrayType>(type))
      return ir::isReference(array.getItem()) && canMap(array.getItem());
    return !isa<ir::StringType, FunctionType>(type) &&
           llvm::all_of(program.itemsOfTuple(type), [&](Type item) { return canMap(item); });
  }

  Type mapped() {
    if (inputs.empty() || isVoid(value))
      return refuse("Vmap needs a function with a parameter and a result");
    if (!request.axes) {
      for (Type &input : inputs)
        input = arrayOf(input);
      return arrayOf(value);
    }
    if (request.axes.size() != inputs.size())
      return refuse("the function has " + counted(inputs.size(), "parameter") +
                    ", and Vmap needs an axis or null for each");
    if (llvm::all_of(request.axes, llvm::IsaPred<mlir::UnitAttr>))
      return refuse("Vmap needs an axis for at least one parameter");
    for (auto [input, axis] : llvm::zip(inputs, request.axes)) {
      if (isa<mlir::UnitAttr>(axis))
        continue;
      if (!canMap(input))
        return refuse("a parameter of type " + ir::spell(input) + " has no axis to map",
                      "pass a tensor, or write null for it");
      input = program.batchedType(input, *request.node);
    }
    return llvm::is_contained(inputs, Type()) ? Type() : program.batchedType(value, *request.node);
  }

  Program &program;
  const Scope &scope;
  const TransformRequest &request;
  StringRef name;
  Type value;
};

} // namespace

ArrayRef<StringRef> annotationsOfFunctions() {
  static constexpr StringRef names[] = {"Fuse", "Grad",     "GradAll",  "Jvp",
                                        "Vjp",  "Jacobian", "Hessian",  "Jit",
                                        "Vmap", "NoGrad",   "Pullback", "Recompute"};
  return names;
}

SmallVector<StringRef> addedParameters(const Node &function) {
  SmallVector<StringRef> names;
  for (const Node &annotation : llvm::reverse(function.annotations()))
    if (annotation.text == "Jvp" || annotation.text == "Vjp")
      names.push_back(annotation.text == "Jvp" ? "direction" : "gradient");
  return names;
}

std::optional<TransformRequest> Program::findTransform(const Scope &scope, const Node &at,
                                                       StringRef name, const Node &typeArgs) {
  using enum TransformKind;
  constexpr TransformKind kinds[] = {Fuse,     Jit,     Grad, GradAll,   Jvp,     Vjp,
                                     Jacobian, Hessian, Vmap, Recompute, Autocast};
  const TransformKind *kind =
      llvm::find_if(kinds, [&](TransformKind one) { return ir::nameOf(one) == name; });
  if (kind == std::end(kinds))
    return std::nullopt;
  TransformRequest request{*kind, -1, &at};
  if (typeArgs.empty())
    return request;
  if (!ir::isDerivative(*kind))
    error(scope, ErrorCode::Type, typeArgs[0], quote(name) + " takes no type arguments");
  else if (typeArgs.size() > 1 || !typeArgs[0].is(Kind::Integer))
    error(scope, ErrorCode::Type, typeArgs[0],
          quote(name) + " takes one number here, as in " + name + "<1>");
  else if (StringRef(typeArgs[0].text).getAsInteger(10, request.operand) || request.operand < 0)
    request.operand = std::numeric_limits<int64_t>::max();
  return request;
}

std::optional<TransformRequest> Program::transformOf(const Scope &scope, const Node &annotation) {
  if (annotation.text == "Pullback")
    return TransformRequest{TransformKind::Pullback, -1, &annotation};
  std::optional<TransformRequest> request =
      annotation.text == "NoGrad"
          ? TransformRequest{TransformKind::NoGrad, -1, &annotation}
          : findTransform(scope, annotation, annotation.text, annotation[0]);
  if (request && annotation[1] && request->kind == TransformKind::Vmap)
    addAxes(scope, *request, {annotation.begin() + 1, annotation.end()});
  else if (request && annotation[1])
    error(scope, ErrorCode::Type, annotation[1],
          quote("@" + std::string(annotation.text)) + " takes no arguments");
  return request;
}

bool Program::addAxes(const Scope &scope, TransformRequest &request, ArrayRef<Node> written) {
  SmallVector<mlir::Attribute> axes;
  for (const Node &axis : written) {
    bool isNegative = axis.is(Kind::Unary) && axis.text == "-";
    const Node &digits = isNegative ? axis[0] : axis;
    int32_t number = 0;
    if (axis.is(Kind::Null)) {
      axes.push_back(types.getUnitAttr());
    } else if (digits.is(Kind::Integer) && !StringRef(digits.text).getAsInteger(10, number)) {
      axes.push_back(types.getI64IntegerAttr(isNegative ? -number : number));
    } else {
      error(scope, ErrorCode::Type, axis, "an axis of Vmap is written as a number, or as null")
          .note("as in Vmap(f, 0, null)");
      return false;
    }
  }
  request.kind = TransformKind::VmapAxes;
  request.axes = types.getArrayAttr(axes);
  return true;
}

Type Program::batchedType(Type type, const Node &at) {
  if (ir::isScalar(type))
    return ir::HandleType::get(&context, type);
  if (auto array = dyn_cast<ir::ArrayType>(type)) {
    Type item = batchedType(array.getItem(), at);
    return item ? ir::ArrayType::get(&context, item) : item;
  }
  Class *of = classOf(type);
  if (!of || !(of->decl->isTuple || isGradResult(type)))
    return type;
  auto items = llvm::map_to_vector(of->scope.bindings,
                                   [&](const auto &item) { return batchedType(item.second, at); });
  of =
      llvm::is_contained(items, Type()) ? nullptr : instantiateClass(*of->decl, items, {&core}, at);
  return of ? of->type : Type();
}

Known Program::applyTransform(const Scope &scope, const TransformRequest &request, Known target) {
  // A Hessian is the Jacobian of the gradient.
  if (request.kind == TransformKind::Hessian) {
    if (!Typing(*this, scope, request, typeOf(target)).hasHessian())
      return {};
    target = applyTransform(scope, {TransformKind::Grad, request.operand, request.node}, target);
    if (!target)
      return {};
  }
  FunctionType visible = typeOf(target);
  Typing typing(*this, scope, request, visible);
  Type result = typing.result();
  if (!result)
    return {};
  SmallVector<Type> inputs(
      ir::signatureOf(symbols.lookup(target.symbol)).getInputs().take_front(target.bound));
  if (request.kind == TransformKind::Autocast)
    inputs.push_back(request.policy.getType());
  auto bound = static_cast<unsigned>(inputs.size());
  inputs.append(typing.inputs);
  bool takesAll = request.kind == TransformKind::GradAll && request.operand < 0;

  mlir::OpBuilder builder(&context);
  StringAttr symbol =
      freshSymbol(target.symbol.strref() + "." + ir::stringifyTransformKind(request.kind));
  symbols.insert(ir::TransformOp::create(
      builder, locate(*request.node), symbol.strref(), functionType(inputs, result), request.kind,
      target.symbol.strref(), bound,
      takesAll ? visible.getNumInputs() : std::max<int64_t>(request.operand, 0),
      request.annotates.empty() ? nullptr : builder.getStringAttr(request.annotates),
      isGradResult(resultOf(visible)), request.axes,
      request.rule ? mlir::FlatSymbolRefAttr::get(request.rule) : nullptr));
  if (auto params = parametersOf.lookup(target.symbol); params.first)
    parametersOf[symbol] = params;
  return {symbol, bound};
}

} // namespace oblea::check
