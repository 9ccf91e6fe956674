// Lambdas, references to functions, and the transform intrinsics applied to them.
#include "frontend/check/Body.h"

namespace oblea::check {

using ir::TransformKind;

Operand Body::reference(const Node &node) {
  Operand object = checkOrType(node[0]);
  if (object.form != Operand::TypeName && object.form != Operand::Typed)
    object = Operand::of(node[0], force(std::move(object)));
  if (object.failed())
    return {};
  Class *owner = object.value ? program.classOf(object.value.getType()) : object.exactClass;
  if (!owner)
    return typeError(node[0], "'::' follows a class or an object",
                     object.value ? "for a method of " + ir::spell(object.value.getType()) +
                                        ", write a lambda"
                                  : "");
  SmallVector<Candidate> found = program.findMethods(*owner, node.text);
  program.index.noteReceiver(node, {owner->type});
  if (found.empty())
    return unknownMember(node, *owner, ir::spell(owner->type));
  program.index.note(node, found.front().node);
  Operand recipe{
      .form = Operand::Recipe, .node = &node, .candidates = {found.begin(), found.end()}};
  if (object.value)
    recipe.parts.push_back(std::move(object));
  else
    recipe.namedType = owner->type;
  return recipe;
}

Operand Body::transform(const Node &node, TransformRequest request, Type hint) {
  StringRef name = node[0].text;
  bool casts = request.kind == TransformKind::Autocast;
  bool hasAxes = request.kind == TransformKind::Vmap && node[2].size() > 1;
  if (hasAxes && !program.addAxes(scope, request, {node[2].begin() + 1, node[2].end()}))
    return {};
  if (!hasAxes && node[2].size() != 1u + casts)
    return typeError(node,
                     name + (casts ? " takes a function and a CastPolicy" : " takes one function"));
  Operand target = check(node[2][0], llvm::isa_and_present<FunctionType>(hint) ? hint : Type());
  if (casts) {
    request.policy = checkAs(node[2][1], program.coreClass("CastPolicy").type);
    if (!request.policy)
      return {};
  }
  if (target.form == Operand::Code)
    return transformCode(target, request);
  if (target.form != Operand::Recipe)
    return refuseUnknownFunction(node[2][0], name, target);
  target.transforms.push_back(request);
  return needsContext(target) || llvm::isa_and_present<FunctionType>(hint)
             ? target
             : cook(std::move(target), {});
}

Operand Body::transformCode(Operand code, const TransformRequest &request) {
  Known known = code.known ? program.applyTransform(scope, request, code.known) : Known();
  if (!known)
    return {};
  if (request.policy)
    code.captures.push_back(request.policy);
  return {.form = Operand::Code, .node = request.node, .known = known, .captures = code.captures};
}

Operand Body::refuseUnknownFunction(const Node &at, StringRef taker, const Operand &operand) {
  if (operand.failed())
    return {};
  bool isFunction = llvm::isa_and_present<FunctionType>(naturalType(operand)) ||
                    (operand.form == Operand::Choice && operand.parts[0].form == Operand::Recipe);
  if (isFunction)
    error(ErrorCode::NotSpecializable, at,
          taker +
              " needs a function that is known at compile time, and this one is chosen at run time")
        .note("pass a lambda, a function's name, or a local that is never reassigned");
  else
    error(ErrorCode::NotFunction, at, taker + " takes a function, not " + describe(operand));
  return {};
}

bool Body::needsContext(const Operand &recipe) {
  if (recipe.node->is(Kind::Lambda))
    return llvm::any_of((*recipe.node)[0], [](const Node &param) { return !param[0]; });
  const Node &first = *recipe.candidates.front().node;
  bool hasTypeArgs = recipe.node->is(Kind::Reference) && !(*recipe.node)[1].empty();
  return (!first.typeParams().empty() && !hasTypeArgs) ||
         llvm::any_of(recipe.candidates, [&](const Candidate &other) {
           return writtenSignature(*other.node) != writtenSignature(first);
         });
}

Expectation Body::expectationFor(Type type) {
  auto function = dyn_cast_or_null<FunctionType>(type);
  return function ? Expectation{SmallVector<Type>(function.getInputs()), program.resultOf(function)}
                  : Expectation();
}

Operand Body::cook(Operand recipe, Expectation expected) {
  // Work out what the context asks of the function underneath the transforms.
  bool fused = false;
  for (const TransformRequest &request : llvm::reverse(recipe.transforms)) {
    fused = fused || request.kind == TransformKind::Fuse;
    if (!llvm::is_contained({TransformKind::Fuse, TransformKind::Jit, TransformKind::Autocast,
                             TransformKind::Recompute},
                            request.kind))
      expected.result = {};
    bool addsOne = request.kind == TransformKind::Jvp || request.kind == TransformKind::Vjp;
    if (addsOne && expected.params && !expected.params->empty())
      expected.params->pop_back();
    if (request.kind == TransformKind::Vmap && expected.params)
      for (Type &param : *expected.params)
        if (auto array = dyn_cast<ir::ArrayType>(param))
          param = array.getItem();
  }
  bool isLambda = recipe.node->is(Kind::Lambda);
  const Node &params = isLambda ? (*recipe.node)[0] : recipe.candidates.front().node->params();
  if (fused && !expected.params && needsContext(recipe)) {
    size_t required = llvm::count_if(params, [](const Node &param) { return !param[1]; });
    expected.params.emplace(required, ir::HandleType::get(&program.context, builder.getF32Type()));
  }
  mlir::OpBuilder::InsertionGuard guard(builder);
  if (recipe.previous)
    builder.setInsertionPointAfter(recipe.previous);
  else if (recipe.block)
    builder.setInsertionPointToStart(recipe.block);
  Operand code = isLambda ? cookLambda(*recipe.node, expected) : cookReference(recipe, expected);
  if (code.known && (isLambda || (recipe.candidates.size() == 1 &&
                                  params.size() <= program.typeOf(code.known).getNumInputs() &&
                                  (!recipe.namedType || !recipe.candidates[0].needsReceiver()))))
    program.parametersOf[code.known.symbol] = {
        &params, isLambda ? Scope() : program.scopeOf(recipe.candidates[0])};
  for (const TransformRequest &request : recipe.transforms)
    code = transformCode(std::move(code), request);
  return code.known ? code : Operand();
}

Operand Body::closureOver(const Node &at, ArrayRef<Type> params, Type result,
                          const EmitClosure &emitBody) {
  size_t firstName = program.bodies.namesSoFar();
  size_t errorsBefore = program.errors.size();
  ir::FuncOp lambda = program.addFunc(
      "lambda", at.is(Kind::Lambda) ? "a lambda" : "a reference to " + std::string(at.text),
      builder.getFunctionType(params, {}), locate(at));
  if (!at.is(Kind::Lambda))
    lambda.setRole(ir::FunctionRole::Reference);
  Body inner(program, scope, lambda, this);
  inner.resultType = result;
  bool reachesEnd = emitBody(inner, SmallVector<Value>(lambda.getBody()->getArguments()));
  if (!result)
    inner.settleResultType(at);
  if (inner.resultType && program.errors.size() == errorsBefore)
    inner.finishBody(at, reachesEnd);
  lambda.setType(program.functionType(llvm::to_vector(lambda.getBody()->getArgumentTypes()),
                                      inner.resultType ? inner.resultType : builder.getNoneType()));
  if (program.bodies.sessionFile)
    program.bodies.add(lambda, inner.sourceOfLambda(at, emitBody), firstName);
  if (!inner.resultType)
    return {};
  return {.form = Operand::Code,
          .node = &at,
          .known = {lambda.getSymNameAttr(), static_cast<unsigned>(inner.capturedValues.size())},
          .captures = llvm::to_vector<0>(inner.capturedValues)};
}

BodySource Body::sourceOfLambda(const Node &at, const EmitClosure &emitBody) {
  const Body *outermost = this;
  while (outermost->enclosing)
    outermost = outermost->enclosing;
  bool isAtPrompt = outermost->session || outermost->isLambdaAtPrompt;
  // The op that these values belong to stays in the module.
  auto emitAgain = [&at, emitBody, isAtPrompt, captures = captured,
                    count = capturedValues.size()](Body &body) {
    mlir::Block &entry = *body.func.getBody();
    body.isLambdaAtPrompt = isAtPrompt;
    body.captured = captures;
    for (auto &capture : body.captured)
      if (Value &value = capture.second.value)
        value = entry.getArgument(cast<mlir::BlockArgument>(value).getArgNumber());
    bool reachesEnd = emitBody(body, SmallVector<Value>(entry.getArguments().drop_front(count)));
    body.finishBody(at, reachesEnd);
  };
  return {.scope = scope, .at = &at, .emit = emitAgain, .isAtPrompt = isAtPrompt};
}

void Body::settleResultType(const Node &at) {
  auto values = llvm::to_vector<1>(llvm::make_second_range(returns));
  if (llvm::any_of(values, std::mem_fn(&Operand::failed)))
    return;
  bool returnsNothing =
      llvm::all_of(values, [](const Operand &value) { return value.form == Operand::Void; });
  resultType = returnsNothing ? builder.getNoneType() : commonType(values);
  if (!resultType) {
    typeError(at, "cannot tell this lambda's result type from what it returns");
    return;
  }
  for (auto &[place, value] : returns)
    within(place.getRegion(), [&] { emitReturn(*value.node, value); });
}

Operand Body::cookLambda(const Node &node, const Expectation &expected) {
  const Node &params = node[0];
  if (expected.params && expected.params->size() != params.size())
    return typeError(node, "expected a function of " +
                               counted(expected.params->size(), "parameter") + ", not " +
                               Twine(params.size()));
  SmallVector<Type> types;
  for (const Node &param : params) {
    if (!param[0] && !expected.params)
      return typeError(param, "nothing here tells the type of " + quote(param.text),
                       "write it, as in (Tensor<float32> " + std::string(param.text) + ") -> ...");
    types.push_back(param[0] ? program.resolveType(scope, param[0])
                             : (*expected.params)[types.size()]);
  }
  if (llvm::is_contained(types, Type()))
    return {};
  return closureOver(node, types, expected.result, [&node](Body &inner, ArrayRef<Value> arguments) {
    inner.findAssignments(node[1]);
    for (auto [param, argument] : llvm::zip(node[0], arguments))
      inner.declare(param, param.text, argument.getType(), argument, nullptr, true);
    if (node[1].is(Kind::Block))
      return inner.sequence(node[1]);
    if (isVoid(inner.resultType))
      return inner.statement(node[1]);
    inner.emitReturn(node[1], inner.check(node[1], inner.resultType));
    return false;
  });
}

SmallVector<Candidate> Body::lookUpAgain(const Operand &recipe) {
  const Node &at = *recipe.node;
  if (!recipe.candidates.front().owner)
    return program.findFunctions(*scope.file, at.text);
  if (!at.is(Kind::Reference) || !at[0].is(Kind::Name))
    return {recipe.candidates.begin(), recipe.candidates.end()};
  Class *owner = checkOrType(at[0]).exactClass;
  return owner ? program.findMethods(*owner, at.text) : SmallVector<Candidate>();
}

Operand Body::cookReference(const Operand &recipe, const Expectation &expected) {
  const Node &at = *recipe.node;
  const Candidate &first = recipe.candidates.front();
  auto typeArgs = at.is(Kind::Reference) ? typeArguments(at[1]) : SmallVector<Type>();
  if (!typeArgs)
    return {};
  // `C::m` of an instance method takes the receiver first.
  bool takesReceiver = recipe.parts.empty() && recipe.namedType && first.needsReceiver();
  SmallVector<Type> params = expected.params.value_or(SmallVector<Type>());
  if (!needsContext(recipe) && first.node->typeParams().empty() && !first.needsReceiver() &&
      !first.file->isLibrary) {
    Function *function =
        mayAccess(*first.node, first.owner, at) ? program.instantiate(first) : nullptr;
    if (!function || !function->symbol)
      return {};
    bool resultFits = !expected.result || expected.result == program.resultOf(function->type);
    // In a session, `C::m` goes through a lambda, which follows when C is redefined.
    bool isSettled = !program.bodies.sessionFile || !at.is(Kind::Reference);
    if (isSettled &&
        (!expected.params || (resultFits && llvm::equal(params, function->type.getInputs()))))
      return {.form = Operand::Code, .node = &at, .known = {function->symbol}};
    if (!expected.params)
      params = llvm::to_vector(function->type.getInputs());
  } else if (!expected.params) {
    if (needsContext(recipe) || typeArgs->size() != first.node->typeParams().size())
      return typeError(
          at, quote(at.text) + " is generic or overloaded, and nothing here tells which is meant",
          "call it from a lambda with typed parameters");
    Scope declaration = program.scopeOf(first);
    for (auto [param, type] : llvm::zip(first.node->typeParams(), *typeArgs))
      declaration.bindings.emplace_back(param.text, type);
    if (takesReceiver)
      params.push_back(recipe.namedType);
    for (const Node &param : first.node->params()) {
      Node type = param[0];
      type.text = first.file->isLibrary && type.text == "Operand" ? "Tensor" : type.text;
      params.push_back(program.resolveType(declaration, type));
    }
    if (llvm::is_contained(params, Type()))
      return {};
  }

  // Anything else becomes a lambda that calls it.
  auto emitBody = [&at, recipe, typeArgs, takesReceiver](Body &inner, ArrayRef<Value> values) {
    Operand receiver{.form = Operand::TypeName, .node = &at};
    SmallVector<Candidate> candidates(recipe.candidates.begin(), recipe.candidates.end());
    if (!recipe.parts.empty()) {
      receiver = recipe.parts.front();
      receiver.value =
          inner.enclosing ? inner.capture(receiver.value) : inner.func.getBody()->getArgument(0);
    } else if (takesReceiver && !values.empty()) {
      receiver =
          Operand::of(at, inner.convert(Operand::of(at, values.consume_front()), recipe.namedType));
    } else if (inner.program.bodies.sessionFile) {
      candidates = inner.lookUpAgain(recipe);
    }
    if (candidates.empty()) {
      inner.error(ErrorCode::Name, at, "unknown name " + quote(at.text));
      return false;
    }
    std::vector<Operand> arguments;
    for (Value value : values)
      arguments.push_back(Operand::of(at, value));
    auto match = inner.resolveCall(at, candidates, *typeArgs, arguments, inner.resultType);
    Operand result =
        match ? inner.emitCall(at, *match, std::move(arguments), &receiver) : Operand();
    if (isVoid(inner.resultType))
      return true;
    inner.emitReturn(at, std::move(result));
    return false;
  };
  return closureOver(at, params, expected.result, emitBody);
}

} // namespace oblea::check
