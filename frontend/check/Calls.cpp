// Calls of functions, methods, constructors and function values.
#include "frontend/check/Advice.h"
#include "frontend/check/Body.h"
#include "runtime/tensor/Format.h"

namespace oblea::check {

std::optional<SmallVector<Type>> Body::typeArguments(const Node &list) {
  auto types =
      llvm::map_to_vector(list, [&](const Node &type) { return program.resolveType(scope, type); });
  return llvm::is_contained(types, Type()) ? std::nullopt : std::optional<SmallVector<Type>>(types);
}

Operand Body::argument(const Node &node, Type hint) {
  Operand value = check(node.is(Kind::Named) ? node[0] : node, hint);
  value.label = node.is(Kind::Named) ? &node : nullptr;
  return value;
}

/// `f(axis = 0)` is how Python names an argument.
static bool looksNamed(const Node &argument, ArrayRef<Candidate> candidates) {
  return argument.is(Kind::Assign) && argument.text.empty() && !argument.has(ast::Parenthesized) &&
         argument[0].is(Kind::Name) && llvm::any_of(candidates, [&](const Candidate &one) {
           return positionOf(one.node->params(), argument[0].text).has_value();
         });
}

void Body::appendArguments(std::vector<Operand> &operands, const Node &list,
                           ArrayRef<Candidate> candidates) {
  // A parameter's type is a hint for its argument if nothing about it is left to choose.
  const Candidate *only = candidates.size() == 1 && candidates[0].node->typeParams().empty()
                              ? candidates.data()
                              : nullptr;
  if (only && (only->node->findAnnotation("Builtin") ||
               (only->owner &&
                only->owner->scope.bindings.size() != only->owner->node().typeParams().size())))
    only = nullptr;
  for (const Node &written : list) {
    size_t position = operands.size();
    if (only && written.is(Kind::Named))
      position =
          positionOf(only->node->params(), written.text).value_or(only->node->params().size());
    Type hint;
    if (only && position < only->node->params().size())
      hint = program.resolveType(program.scopeOf(*only), only->node->params()[position][0]);
    bool isUnknown = written.is(Kind::Assign) && written[0].is(Kind::Name) &&
                     !adviceForParameter(written[0].text).empty() &&
                     !findVariable(written[0].text, written);
    if (!isUnknown && !looksNamed(written, candidates)) {
      operands.push_back(argument(written, hint));
      continue;
    }
    Diagnostic &problem =
        error(ErrorCode::Name, written,
              "an argument is named with ':', as in " + StringRef(written[0].text) + ": ...");
    if (isUnknown)
      problem.note(adviceForParameter(written[0].text));
    operands.emplace_back();
  }
}

void Body::refuseCount(const Node &at, FunctionType type, size_t given) {
  typeError(at,
            "this function takes " + counted(type.getNumInputs(), "argument") + ", not " +
                Twine(given),
            "its type is " + ir::spell(type));
}

bool Body::sortArguments(const Node &at, std::vector<Operand> &arguments, Known callee,
                         FunctionType type) {
  auto [params, declaration] = program.parametersOf.lookup(callee.symbol);
  std::vector<Operand> sorted(type.getNumInputs());
  for (auto [index, given] : llvm::enumerate(arguments)) {
    std::optional<size_t> position = index;
    if (given.label)
      position = params ? positionOf(*params, given.label->text) : std::nullopt;
    if (!position || *position >= sorted.size() || sorted[*position].node) {
      typeError(given.label ? *given.label : *given.node,
                !params    ? "a function that is chosen at run time takes no named arguments"
                : position ? "this parameter already has an argument"
                           : "this function has no parameter " + quote(given.label->text));
      return false;
    }
    sorted[*position] = std::move(given);
  }
  for (auto [index, left, wanted] : llvm::enumerate(sorted, type.getInputs())) {
    if (left.node)
      continue;
    if (!declaration.file || params->size() != sorted.size() || !(*params)[index][1]) {
      refuseCount(at, type, arguments.size());
      return false;
    }
    left = Operand::of(at, defaultArgument(declaration, (*params)[index][1], wanted));
  }
  arguments = std::move(sorted);
  return true;
}

Operand Body::callLibrary(const Node &at, StringRef owner, StringRef name,
                          std::vector<Operand> arguments) {
  auto match =
      resolveCall(at, program.findMethods(program.coreClass(owner), name), {}, arguments, {});
  return match ? emitCall(at, *match, std::move(arguments), nullptr) : Operand();
}

Operand Body::call(const Node &node, Type hint) {
  const Node &callee = node[0];
  if (callee.is(Kind::This) || callee.is(Kind::Super))
    return typeError(node, quote(std::string(callee.text) + "(...)") +
                               " can only be a constructor's first statement");
  if (callee.is(Kind::Name))
    return callByName(node, hint);
  return callee.is(Kind::Select) ? callMember(node, hint) : callValue(node, check(callee));
}

Operand Body::callByName(const Node &node, Type hint) {
  const Node &callee = node[0];
  const Variable *variable = findVariable(callee.text, callee);
  if (variable && (!variable->type || isa<FunctionType>(variable->type)))
    return callValue(node, read(*variable, callee));
  // `(E) (x)` parses as a call.
  if (callee.has(ast::Parenthesized) && node[2].size() == 1 &&
      (program.findSimpleType(scope, callee.text) || program.findClass(scope, callee)))
    return castTo(node, callee, node[2][0]);
  SmallVector<Candidate> found =
      scope.owner ? program.findMethods(*scope.owner, callee.text) : SmallVector<Candidate>();
  if (found.empty())
    found = program.findFunctions(*scope.file, callee.text);
  if (!found.empty())
    return callCandidates(node, found, {}, nullptr, hint);
  if (auto request = program.findTransform(scope, node, callee.text, node[1]))
    return transform(node, *request, hint);
  Operand value = name(callee, /*isCalled=*/true);
  Class &tensor = program.coreClass("Tensor");
  if (value.form == Operand::TypeName) {
    std::string advice;
    if (value.exactClass == &tensor)
      advice = "create a tensor with Tensor.of(values)";
    else if (value.exactClass)
      advice = "create an object with heap " + std::string(callee.text) + "(...)";
    return typeError(callee, quote(callee.text) + " is a type, not a function", advice);
  }
  return callValue(node, std::move(value));
}

/// A scalar has the functions of `Math`, and the elementwise ones of `Tensor`.
std::optional<Operand> Body::callOnScalar(const Node &node, const Operand &scalar, Type hint) {
  SmallVector<Candidate> own = program.findMethods(program.coreClass("Math"), node[0].text);
  SmallVector<Candidate> wider = llvm::filter_to_vector(
      program.findMethods(program.coreClass("Tensor"), node[0].text), [](const Candidate &one) {
        return !one.node->params().empty() && one.node->params()[0][0].text == "Operand";
      });
  if (own.empty() && wider.empty())
    return std::nullopt;
  auto typeArgs = typeArguments(node[1]);
  std::vector<Operand> arguments = {scalar};
  appendArguments(arguments, node[2], wider);
  bool onScalars = llvm::none_of(arguments, [&](const Operand &one) {
    return llvm::isa_and_present<ir::HandleType>(naturalType(one));
  });
  bool isOwn = wider.empty() || (onScalars && !own.empty());
  auto match =
      typeArgs ? resolveCall(node, isOwn ? own : wider, *typeArgs, arguments, hint) : std::nullopt;
  Operand result = match ? emitCall(node, *match, std::move(arguments), nullptr) : Operand();
  if (isOwn || !onScalars || result.failed())
    return result;
  return callLibrary(node, "Tensor", "flatGet", {result, Operand::of(node, Number::integer(0))});
}

Operand Body::callMember(const Node &node, Type hint) {
  const Node &callee = node[0];
  // `Tensor.of([1, 2]).sqrt()` wants the same elements as its result.
  Operand object = checkOrType(
      callee[0], callee[0].is(Kind::Call) && llvm::isa_and_present<ir::HandleType>(hint) &&
                         callee.text != "cast" && callee.text != "oneHot" &&
                         isFloat(cast<ir::HandleType>(hint).getElement())
                     ? hint
                     : Type());
  if (object.form == Operand::TypeName && !object.exactClass && callee.text == "parse") {
    std::vector<Operand> arguments;
    appendArguments(arguments, node[2], {});
    auto match = resolveCall(node, program.findMethods(program.coreClass("String"), "parse"),
                             object.namedType, arguments, {});
    return match ? emitCall(node, *match, std::move(arguments), nullptr) : Operand();
  }
  if (object.form == Operand::TypeName)
    if (std::optional<Operand> result = inspection(node, object.exactClass))
      return *result;
  if (object.form != Operand::TypeName && object.form != Operand::Typed)
    object = Operand::of(callee[0], force(std::move(object)));
  Type type = object.value ? object.value.getType() : Type();
  if (llvm::isa_and_present<ir::ArrayType>(type) && callee.text == "count" && node[2].empty())
    return Operand::of(node, emit<ir::CountOp>(node, object.value));
  if (llvm::isa_and_present<ir::ArrayType>(type) && callee.text == "equals" && node[2].size() == 1)
    return callLibrary(node, "Prim", "equals",
                       {object, Operand::of(node, checkAs(node[2][0], type))});
  if (type && ir::isScalar(type))
    if (std::optional<Operand> result = callOnScalar(node, object, hint))
      return *result;

  // `t.f(x)` is `Tensor.f(t, x)`, and likewise for strings.
  Class *library = program.libraryClassOf(type);
  Class *owner = library ? library : type ? program.classOf(type) : object.exactClass;
  SmallVector<Candidate> found =
      owner ? program.findMethods(*owner, callee.text) : SmallVector<Candidate>();
  if (found.empty())
    return callValue(node, member(std::move(object), callee));
  if (library)
    return callCandidates(node, found, {object}, nullptr, hint);
  return callCandidates(node, found, {}, &object, hint);
}

Operand Body::callCandidates(const Node &node, ArrayRef<Candidate> candidates,
                             std::vector<Operand> leading, const Operand *receiver, Type hint) {
  auto typeArgs = typeArguments(node[1]);
  bool isMethodForm = !leading.empty();
  appendArguments(leading, node[2], candidates);
  auto match = typeArgs ? resolveCall(node, candidates, *typeArgs, leading, hint) : std::nullopt;
  if (!match)
    return {};
  // NumPy's methods take the axis there.
  if (isMethodForm && leading.size() == 2 && !leading[1].label &&
      positionOf(match->decl.node->params(), "ddof") == 1)
    return typeError(node[2][0], "this number could be an axis or the degrees of freedom",
                     "write axis: or ddof: before it");
  Operand implicit = !receiver && match->decl.needsReceiver() ? self(node[0]) : Operand();
  return emitCall(node, *match, std::move(leading), receiver ? receiver : &implicit);
}

std::optional<Invocation> Body::invocation(const Node &node, Operand callee, size_t skipped) {
  auto refuse = [&](const Node &at, const Twine &message, StringRef advice = "") {
    typeError(at, message, advice);
    return std::nullopt;
  };
  auto type = dyn_cast_or_null<FunctionType>(naturalType(callee));
  std::vector<Operand> arguments;
  for (const Node &written : llvm::drop_begin(node[2], skipped))
    arguments.push_back(
        argument(written, type && arguments.size() < type.getNumInputs() && !written.is(Kind::Named)
                              ? type.getInput(arguments.size())
                              : Type()));
  bool hasNames = llvm::any_of(arguments, [](const Operand &one) { return one.label; });
  if (callee.form == Operand::Recipe) {
    Expectation expected;
    if (needsContext(callee) && !hasNames)
      expected.params = llvm::map_to_vector(
          arguments, [&](const Operand &argument) { return naturalType(argument); });
    if (llvm::any_of(arguments, std::mem_fn(&Operand::failed)))
      return std::nullopt;
    if (expected.params && llvm::is_contained(*expected.params, Type()))
      expected.params.reset();
    callee = cook(std::move(callee), expected);
  }
  if (callee.form != Operand::Code)
    callee = Operand::of(node[0], force(std::move(callee)));
  if (callee.failed())
    return std::nullopt;
  type = dyn_cast<FunctionType>(naturalType(callee));
  if (!type)
    return refuse(node[0], "this is " + describe(callee) + ", not a function",
                  node[1].empty() ? ""
                                  : "a < b, c > (d) reads as a call with type arguments; put a "
                                    "comparison in parentheses");
  if (!node[1].empty())
    return refuse(node[1][0], "a function value takes no type arguments");
  if (arguments.size() > type.getNumInputs()) {
    refuseCount(node, type, arguments.size());
    return std::nullopt;
  }
  if ((hasNames || arguments.size() < type.getNumInputs()) &&
      (llvm::any_of(arguments, std::mem_fn(&Operand::failed)) ||
       !sortArguments(node, arguments, callee.known, type)))
    return std::nullopt;
  auto values = llvm::to_vector(callee.captures);
  if (!callee.known)
    values.push_back(callee.value);
  for (auto [argument, param] : llvm::zip(arguments, type.getInputs()))
    values.push_back(convert(std::move(argument), param));
  if (llvm::is_contained(values, Value()))
    return std::nullopt;
  return Invocation{callee.known, type, {values.begin(), values.end()}};
}

Operand Body::callValue(const Node &node, Operand callee) {
  std::optional<Invocation> call = invocation(node, std::move(callee));
  if (!call)
    return {};
  if (call->known)
    return emitDirectCall(node, call->known.symbol, call->values);
  return resultOf(
      node, emit<ir::DispatchOp>(node, call->type.getResults(), ir::applySelector, call->values));
}

Operand Body::resultOf(const Node &at, Operation *call) {
  return call->getNumResults() ? Operand::of(at, call->getResult(0))
                               : Operand{.form = Operand::Void, .node = &at};
}

Operand Body::emitDirectCall(const Node &at, StringAttr symbol, mlir::ValueRange arguments) {
  FunctionType type = ir::signatureOf(program.symbols.lookup(symbol));
  return resultOf(at, emit<ir::CallOp>(at, type.getResults(), symbol.strref(), arguments));
}

Operand Body::emitBuiltinCall(const Node &at, const Match &match, std::vector<Operand> arguments) {
  const Node &decl = *match.decl.node;
  bool formats = decl.findAnnotation("Formats");
  if (std::string problem;
      formats && arguments[0].node->is(Kind::String) &&
      !rt::parsePattern(arguments[0].node->text, arguments.size() - 1, problem))
    return typeError(*arguments[0].node, problem);
  bool isWeak = llvm::none_of(arguments, std::mem_fn(&Operand::hasFloatType)) &&
                (!at.is(Kind::Call) || at[1].empty());
  bool isQuotient = llvm::any_of(arguments, std::mem_fn(&Operand::isQuotient));
  SmallVector<Value> values;
  Scope inner = program.scopeOf(match.decl);
  inner.bindings = match.bindings;
  for (auto [argument, type] : llvm::zip(arguments, match.params)) {
    if (argument.form == Operand::Omitted)
      values.push_back(defaultArgument(inner, decl.params()[values.size()][1], type));
    else if (type)
      values.push_back(convert(std::move(argument), type));
    else
      values.push_back(formats || decl.findAnnotation("Prints") ? printable(std::move(argument))
                                                                : force(std::move(argument)));
  }
  Type result = program.resolveType(inner, decl.resultType(), true);
  if (!result || llvm::is_contained(values, Value()))
    return {};
  if (formats)
    values = {builtin(at, "string.format", ir::StringType::get(&program.context), values)};
  StringRef name = (*decl.findAnnotation("Builtin"))[1].text;
  if (name.starts_with("map.") && ir::isScalar(result)) {
    Operand scalar =
        Operand::of(at, map(at, ir::symbolizeMapKind(name.drop_front(4)).value(), result, values));
    scalar.isWeak = isWeak && result.isF64();
    scalar.isQuotient = isQuotient && isInteger(result);
    return scalar;
  }
  const Node *effect = decl.findAnnotation("Effect");
  return resultOf(at,
                  emit<ir::BuiltinOp>(at, isVoid(result) ? Type() : result, name, values,
                                      effect ? builder.getStringAttr((*effect)[1].text) : nullptr));
}

Value Body::defaultArgument(const Scope &declaration, const Node &value, Type type) {
  if (!program.openDefaults.insert(&value).second) {
    typeError(value, "this default value needs itself");
    return {};
  }
  // It sees the declaration's names, not the caller's.
  Body inner(program, declaration, func);
  inner.builder = builder;
  Value result = inner.checkAs(value, type);
  program.openDefaults.erase(&value);
  return result;
}

Operand Body::emitCall(const Node &at, const Match &match, std::vector<Operand> given,
                       const Operand *receiver) {
  const Node &decl = *match.decl.node;
  program.index.noteChoice(at, decl);
  if (!mayAccess(decl, match.decl.owner, at))
    return {};
  std::vector<Operand> arguments;
  for (auto [index, position] : llvm::enumerate(match.order)) {
    if (position < 0 && !match.params[index])
      return {};
    Operand &next = arguments.emplace_back(position < 0 ? Operand{.form = Operand::Omitted}
                                                        : std::move(given[position]));
    // One axis stands for an array of it.
    if (index < decl.params().size() && match.decl.file->isLibrary &&
        decl.params()[index][0].text == "Axes" && isInteger(naturalType(next)))
      next = {.form = Operand::List, .node = next.node, .parts = {next}};
  }
  if (match.decl.file->isLibrary && decl.findAnnotation("Builtin") && !decl.findAnnotation("Op"))
    return emitBuiltinCall(at, match, std::move(arguments));
  Function &function = program.instantiate(match.decl, match.bindings, match.params, scope, at);
  if (!function.type)
    return {};

  SmallVector<Value> values;
  if (match.decl.needsReceiver()) {
    if (receiver->form == Operand::TypeName)
      return typeError(at, quote(decl.text) + " belongs to an instance");
    values.push_back(receiver->value);
  }
  ArrayRef<Type> params = function.type.getInputs().drop_front(values.size());
  for (auto [index, type] : llvm::enumerate(params))
    values.push_back(arguments[index].form != Operand::Omitted
                         ? convert(std::move(arguments[index]), type)
                         : defaultArgument(function.scope, decl.params()[index][1], type));
  if (llvm::is_contained(values, Value()))
    return {};
  if (!match.decl.needsReceiver())
    return function.symbol ? emitDirectCall(at, function.symbol, values) : Operand();

  const Function *target = &function;
  bool isVirtual =
      !(decl.flags & (ast::Private | ast::Final | ast::Constructor)) && decl.typeParams().empty();
  Class *exact = receiver->exactClass;
  if (Class *declared = program.classOf(values[0].getType());
      !exact && declared->node().has(ast::Final))
    exact = declared;
  if (isVirtual && !exact)
    return resultOf(at, emit<ir::DispatchOp>(at, function.type.getResults(),
                                             program.selectorOf(function).strref(), values));
  if (const Function *chosen =
          isVirtual ? program.realize(*exact).methods.lookup(program.selectorOf(function))
                    : nullptr)
    target = chosen;
  if (!target->symbol)
    return receiver->node->is(Kind::Super) && !target->decl.node->body()
               ? typeError(at, quote(decl.text) + " has no body there")
               : Operand();
  values[0] = emit<ir::RetypeOp>(at, target->decl.owner->type, values[0], true);
  Operand result = emitDirectCall(at, target->symbol, values);
  // An override may return a subclass.
  return result.value && function.type.getNumResults()
             ? Operand::of(at, convert(result, function.type.getResult(0)))
             : result;
}

static SmallVector<Candidate> constructorsOf(Class &owner) {
  return llvm::map_to_vector(owner.decl->constructors, [&](const Node *node) {
    return Candidate{node, owner.decl->file, &owner};
  });
}

bool Body::construct(const Node &at, Class &of, Value object, const Node *list) {
  std::vector<Operand> arguments;
  if (list)
    appendArguments(arguments, *list, constructorsOf(of));
  return construct(at, of, object, std::move(arguments));
}

bool Body::construct(const Node &at, Class &of, Value object, std::vector<Operand> arguments) {
  Operand receiver = Operand::of(at, convert(Operand::of(at, object), of.type));
  if (of.decl->constructors.empty()) {
    if (!arguments.empty())
      return !typeError(at,
                        ir::spell(of.type) + " declares no constructor, so it takes no arguments")
                  .failed();
    return !emitDirectCall(at, program.defaultConstructor(of), receiver.value).failed();
  }
  auto match = resolveCall(at, constructorsOf(of), {}, arguments, {});
  return match && !emitCall(at, *match, std::move(arguments), &receiver).failed();
}

Operand Body::newObject(const Node &node, Type hint) {
  const Node &written = node[0];
  ClassDecl *decl =
      program.findSimpleType(scope, written.text) ? nullptr : program.findClass(scope, written);
  bool infers = decl && written.empty() && !decl->node->typeParams().empty();
  // Without a constructor, only the context can overrule the defaults.
  bool takesDefaults = infers && decl->constructors.empty() && decl->node->typeParams()[0][1];
  Class *expected = program.classOf(hint);
  Type type = infers && expected && expected->decl == decl ? hint
              : !infers || takesDefaults                   ? program.resolveType(scope, written)
                                                           : Type();
  Class *of = program.classOf(type);
  std::vector<Operand> arguments;
  appendArguments(arguments, node[1], of ? constructorsOf(*of) : SmallVector<Candidate>());
  if (infers && !takesDefaults && !of) {
    if (decl->constructors.empty())
      return typeError(written, "cannot infer the type arguments of " + quote(written.text));
    if (auto match = resolveCall(node, constructorsOf(program.rawClass(*decl)), {}, arguments, {}))
      of = program.instantiateClass(
          *decl, llvm::to_vector(llvm::make_second_range(match->bindings)), scope, node);
  }
  if (type && (!of || of->node().has(ast::Abstract) ||
               (of->decl->file == &program.core && of->decl->constructors.empty())))
    return typeError(written, "cannot create an instance of " + ir::spell(type));
  if (!of)
    return {};
  Value object = emit<ir::NewOp>(node, of->type, program.realize(*of).type.getSymbol().strref(),
                                 mlir::ValueRange());
  if (!construct(node, *of, object, std::move(arguments)))
    return {};
  return {.form = Operand::Typed, .node = &node, .value = object, .exactClass = of};
}

} // namespace oblea::check
