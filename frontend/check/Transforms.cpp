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

} // namespace

std::optional<TransformRequest> Program::findTransform(const Scope &scope, const Node &at,
                                                       StringRef name, const Node &typeArgs) {
  auto kind = llvm::StringSwitch<std::optional<TransformKind>>(name)
                  .Case("Fuse", TransformKind::Fuse)
                  .Case("Jit", TransformKind::Jit)
                  .Case("Grad", TransformKind::Grad)
                  .Case("GradAll", TransformKind::GradAll)
                  .Case("Vmap", TransformKind::Vmap)
                  .Case("Autocast", TransformKind::Autocast)
                  .Default(std::nullopt);
  if (!kind)
    return std::nullopt;
  TransformRequest request{*kind, -1, &at};
  if (typeArgs.empty())
    return request;
  if (*kind != TransformKind::Grad && *kind != TransformKind::GradAll)
    error(scope, ErrorCode::Type, typeArgs[0], quote(name) + " takes no type arguments");
  else if (typeArgs.size() > 1 || !typeArgs[0].is(Kind::Integer))
    error(scope, ErrorCode::Type, typeArgs[0],
          quote(name) + " takes one number here, as in " + name + "<1>");
  else if (StringRef(typeArgs[0].text).getAsInteger(10, request.operand) || request.operand < 0)
    request.operand = std::numeric_limits<int64_t>::max();
  return request;
}

Type Program::gradientResult(const Scope &scope, const TransformRequest &request,
                             FunctionType target) {
  auto refuse = [&](const Twine &message, StringRef advice = "") {
    Diagnostic &diagnostic = error(scope, ErrorCode::UnsupportedBody, *request.node, message);
    if (!advice.empty())
      diagnostic.note(advice.str());
    return Type();
  };
  ClassDecl &pair = *core.classes.lookup("GradResult");
  Type value = resultOf(target);
  Class *object = classOf(value);
  // The gradient of a gradient function is that of its `grads`.
  if (object && object->decl == &pair) {
    value = resolve(*object).fields[1].type;
    if (!isFloat(value))
      return refuse(
          "this function's gradient is " + ir::spell(value) + ", but Grad needs a float scalar",
          "differentiate a function that reduces it, such as (x, v) -> Tensor.dot(g(x).grads, v)");
  } else if (!isFloat(object && !resolve(*object).fields.empty() ? object->fields[0].type
                                                                 : value)) {
    return refuse("Grad needs a function with a float scalar result, not " + ir::spell(value),
                  isa<ir::HandleType>(value) ? "reduce the result, with sum() or mean()" : "");
  }

  ArrayRef<Type> params = target.getInputs();
  bool all = request.kind == TransformKind::GradAll;
  int64_t last = !all                  ? std::max<int64_t>(request.operand, 0)
                 : request.operand < 0 ? std::ssize(params) - 1
                                       : request.operand - 1;
  if (last < 0 || last >= std::ssize(params))
    return refuse(
        "the function has " + counted(params.size(), "parameter") +
        (all ? ", and GradAll takes from 1 to that many" : ", and Grad counts them from 0"));
  Type gradient = params[last];
  if (all && !llvm::all_equal(params.take_front(last + 1)))
    return refuse(
        "GradAll needs parameters of one type",
        "GradAll<K> takes only the first K, and Grad takes an object or array of any tensors");
  if (!canHaveGradient(gradient))
    return refuse("a parameter of type " + ir::spell(gradient) + " has no gradient",
                  all ? "" : "Grad<N> picks parameter N");
  Class *result = instantiateClass(
      pair, {value, all ? ir::ArrayType::get(&context, gradient) : gradient}, scope, *request.node);
  return result ? result->type : Type();
}

Known Program::applyTransform(const Scope &scope, const TransformRequest &request, Known target) {
  FunctionType visible = typeOf(target);
  SmallVector<Type> inputs(ir::signatureOf(symbols.lookup(target.symbol)).getInputs());
  Type result = resultOf(visible);
  int64_t operand = std::max<int64_t>(request.operand, 0);
  if (request.kind == TransformKind::Grad || request.kind == TransformKind::GradAll) {
    result = gradientResult(scope, request, visible);
    if (request.kind == TransformKind::GradAll && request.operand < 0)
      operand = visible.getNumInputs();
  } else if (request.kind == TransformKind::Vmap) {
    if (visible.getNumInputs() == 0 || isVoid(result)) {
      error(scope, ErrorCode::UnsupportedBody, *request.node,
            "Vmap needs a function with a parameter and a result");
      return {};
    }
    for (Type &input : llvm::drop_begin(inputs, target.bound))
      input = ir::ArrayType::get(&context, input);
    result = ir::ArrayType::get(&context, result);
  } else if (request.kind == TransformKind::Autocast) {
    inputs.insert(inputs.begin() + target.bound++, request.policy.getType());
  } else if (request.kind == TransformKind::Unreached) {
    if (gradientResult(scope, request, visible))
      result = ir::ArrayType::get(&context, ir::StringType::get(&context));
    else
      return {};
  }
  if (!result)
    return {};
  mlir::OpBuilder builder(&context);
  StringAttr symbol =
      freshSymbol(target.symbol.strref() + "." + ir::stringifyTransformKind(request.kind));
  auto transform = ir::TransformOp::create(
      builder, locate(*request.node), symbol.strref(), functionType(inputs, result), request.kind,
      target.symbol.strref(), target.bound, operand,
      request.annotates.empty() ? nullptr : builder.getStringAttr(request.annotates));
  Class *given = classOf(resultOf(visible));
  transform.setOfGradient(given && given->decl == core.classes.lookup("GradResult"));
  symbols.insert(transform);
  return {symbol, target.bound};
}

} // namespace oblea::check
