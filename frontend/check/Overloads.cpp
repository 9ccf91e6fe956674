// Chooses among overloads, and infers type arguments.
#include "frontend/check/Body.h"

namespace oblea::check {

/// Fits the arguments of one call to one declaration.
class Matcher {
public:
  /// For a constructor of a class whose type arguments are left out, those are inferred.
  Matcher(Body &body, const Node &at, const Candidate &decl, std::vector<Operand> &arguments)
      : body(body), program(body.program), at(at), decl(decl), arguments(arguments),
        params(decl.node->params()),
        typeParams(decl.node->has(ast::Constructor) && decl.owner == decl.owner->decl->raw
                       ? decl.owner->node().typeParams()
                       : decl.node->typeParams()),
        inferred(typeParams.size()) {}

  std::optional<Match> run(ArrayRef<Type> typeArgs, Type hint) {
    if (!fitsCounts(typeArgs.size()))
      return std::nullopt;
    llvm::copy(typeArgs, inferred.begin());
    progress = 1;
    if (!typeParams.empty() && !infer(hint))
      return std::nullopt;
    Match match{decl, bindings()};
    Scope scope = scopeWithBindings();
    for (size_t i = 0; i < std::max(params.size(), arguments.size()); ++i) {
      ++progress;
      if (i >= arguments.size() && paramAt(i).has(ast::Variadic))
        break;
      match.params.push_back(parameterType(scope, i));
      if (i < arguments.size() && !accept(i, asCallersSeeIt(match.params.back())))
        return std::nullopt;
    }
    cost = cost * 2 + !typeParams.empty();
    return match;
  }

  int cost = 0;
  /// How far the attempt got; the failure that got furthest is the one to report.
  int progress = 0;
  /// Empty if an error has been reported already.
  std::string problem;
  const Operand *culprit = nullptr;
  Type wanted;

private:
  std::string name() const { return quote(decl.node->text); }
  const Node &paramAt(size_t index) const { return params[std::min(index, params.size() - 1)]; }
  /// The library's `Any`, `Reference` and `Operand<E>` stand for several types.
  bool isLoose(const Node &type, StringRef which) const {
    return decl.file->isLibrary && type.text == std::string_view(which);
  }

  bool refuse(const Twine &why) {
    problem = why.str();
    return false;
  }

  bool fitsCounts(size_t typeArgs) {
    bool variadic = !params.empty() && paramAt(params.size()).has(ast::Variadic);
    size_t most = params.size();
    size_t least = most;
    while (least > 0 && params[least - 1][1])
      --least;
    // `t.f(x)` is `Tensor.f(t, x)`.
    bool countsReceiver = at.is(Kind::Call) && arguments.size() > at[2].size();
    if (arguments.size() < least || (arguments.size() > most && !variadic))
      return refuse(name() + " takes " + (least < most ? Twine(least) + " to " : Twine()) +
                    counted(most, "argument") + ", not " + Twine(arguments.size()) +
                    (countsReceiver ? ", counting the value before the dot" : ""));
    if (typeArgs > typeParams.size())
      return refuse(name() + " takes " + counted(typeParams.size(), "type argument") + ", not " +
                    Twine(typeArgs));
    return true;
  }

  Bindings bindings() const {
    Bindings known;
    for (auto [param, type] : llvm::zip(typeParams, inferred))
      if (type)
        known.emplace_back(param.text, type);
    return known;
  }

  Scope scopeWithBindings() const {
    Scope scope = program.scopeOf(decl);
    scope.bindings.append(bindings());
    scope.origin = rt::isLibraryFile(at.file) ? body.scope.origin : &at;
    scope.depth = body.scope.depth;
    return scope;
  }

  std::optional<size_t> typeParamNamed(const Node &type) const {
    for (size_t i = 0; type.is(Kind::NamedType) && i < typeParams.size(); ++i)
      if (typeParams[i].text == type.text)
        return i;
    return std::nullopt;
  }

  bool isDetermined(const Node &type) const {
    if (auto index = typeParamNamed(type))
      return static_cast<bool>(inferred[*index]);
    return llvm::all_of(type, [&](const Node &part) { return isDetermined(part); });
  }

  bool mentions(const Node &type, size_t index) const {
    return typeParamNamed(type) == index ||
           llvm::any_of(type, [&](const Node &part) { return mentions(part, index); });
  }

  /// Binds the type parameters in `pattern` that are still free.
  void unify(const Node &pattern, Type type) {
    if (auto index = typeParamNamed(pattern)) {
      if (!inferred[*index] && !isVoid(type))
        inferred[*index] = type;
      return;
    }
    SmallVector<Type> parts;
    if (auto array = dyn_cast<ir::ArrayType>(type); array && pattern.is(Kind::ArrayType)) {
      parts = {array.getItem()};
    } else if (auto tensor = dyn_cast<ir::HandleType>(type);
               tensor && (pattern.text == "Tensor" || isLoose(pattern, "Operand"))) {
      parts = {tensor.getElement()};
    } else if (auto function = dyn_cast<FunctionType>(type);
               function && pattern.is(Kind::FunctionType)) {
      parts.append(function.getInputs().begin(), function.getInputs().end());
      parts.push_back(program.resultOf(function));
    } else if (Class *object = program.classOf(type)) {
      for (Class *ancestor : program.resolve(*object).ancestors)
        if (parts.empty() && ancestor->node().text == pattern.text)
          llvm::append_range(parts, llvm::make_second_range(ancestor->scope.bindings));
    }
    if (parts.size() == pattern.size())
      for (auto [part, argument] : llvm::zip(pattern, parts))
        unify(part, argument);
  }

  /// An operand that is passed as a bare type parameter only has to convert to it, so those are
  /// gathered, and settle the parameter together if nothing else does.
  void gather(const Node &pattern, Operand &operand) {
    if (auto index = typeParamNamed(pattern)) {
      if (operand.form == Operand::Recipe && !body.needsContext(operand))
        operand = body.cook(std::move(operand), {});
      loose[*index].push_back(operand);
    } else if (operand.form == Operand::List && pattern.is(Kind::ArrayType)) {
      for (Operand &item : operand.parts)
        gather(pattern[0], item);
    } else if (Type type = body.naturalType(operand)) {
      isLoose(pattern, "Operand") && ir::isScalar(type) ? gather(pattern[0], operand)
                                                        : unify(pattern, type);
    }
  }

  bool isAllowed(size_t index, Type type) {
    return !isDetermined(typeParams[index][0]) ||
           !program.violatedBound(scopeWithBindings(), typeParams[index], type);
  }

  void takeFromContext(Type hint) {
    if (!hint || !decl.node->resultType())
      return;
    SmallVector<Type> before = inferred;
    unify(decl.node->resultType(), hint);
    for (size_t i = 0; i < inferred.size(); ++i) {
      if (before[i] || !inferred[i])
        continue;
      // The library's trailing result types convert, which the user must ask for in so many words.
      bool converts = decl.file->isLibrary && i > 0 && !typeParams[i][1] && loose[i].empty();
      bool fits = llvm::all_of(loose[i], [&](const Operand &operand) {
        return body.conversionCost(operand, inferred[i]) >= 0;
      });
      if (converts || !fits || !isAllowed(i, inferred[i]))
        inferred[i] = {};
    }
  }

  void settleLoose(bool withLiterals) {
    for (size_t i = 0; i < inferred.size(); ++i) {
      auto isTyped = [](const Operand &operand) {
        return operand.form == Operand::Typed || operand.form == Operand::Code;
      };
      if (inferred[i] || loose[i].empty() || (!withLiterals && llvm::none_of(loose[i], isTyped)))
        continue;
      inferred[i] = body.commonType(loose[i]);
      if (!inferred[i])
        inferred[i] = body.naturalType(loose[i].front());
      if (inferred[i] && llvm::none_of(loose[i], isTyped) && !isAllowed(i, inferred[i]) &&
          isInteger(inferred[i]))
        inferred[i] = program.types.getF64Type();
    }
  }

  /// Checks the lambdas that can tell something, once their parameter types are known.
  void learnFromFunctions() {
    for (auto [param, argument] : llvm::zip(params, arguments)) {
      const Node &pattern = param[0];
      if (argument.form != Operand::Recipe || !pattern.is(Kind::FunctionType) ||
          isDetermined(pattern))
        continue;
      ArrayRef<Node> inputs(pattern.begin(), pattern.size() - 1);
      Expectation expected;
      if (llvm::all_of(inputs, [&](const Node &input) { return isDetermined(input); }))
        expected.params = llvm::map_to_vector(inputs, [&](const Node &input) {
          return program.resolveType(scopeWithBindings(), input);
        });
      if (expected.params ? llvm::is_contained(*expected.params, Type())
                          : body.needsContext(argument))
        continue;
      argument = body.cook(std::move(argument), expected);
      if (!argument.failed())
        unify(pattern, body.naturalType(argument));
    }
  }

  bool infer(Type hint) {
    loose.resize(inferred.size());
    for (auto [param, argument] : llvm::zip(params, arguments)) {
      std::deque<Node> pattern = {param[0]};
      while (pattern.size() <= vectorizations())
        pattern.push_back({.kind = Kind::ArrayType, .count = 1, .children = &pattern.back()});
      gather(pattern.back(), argument);
    }
    settleLoose(false);
    learnFromFunctions();
    takeFromContext(hint);
    settleLoose(true);
    learnFromFunctions();
    if (llvm::any_of(arguments, std::mem_fn(&Operand::failed)))
      return false;
    for (auto [index, param] : llvm::enumerate(typeParams)) {
      if (!inferred[index] && param[1])
        inferred[index] = program.resolveType(program.scopeOf(decl), param[1]);
      if (!inferred[index])
        return refuseFree(index);
    }
    for (auto [index, param] : llvm::enumerate(typeParams)) {
      if (auto bound = program.violatedBound(scopeWithBindings(), param, inferred[index])) {
        progress = 2;
        return refuse(name() + " needs " + *bound + ", not " + ir::spell(inferred[index]));
      }
    }
    return true;
  }

  bool refuseFree(size_t index) {
    for (auto [param, argument] : llvm::zip(params, arguments)) {
      if (!mentions(param[0], index) || !body.naturalType(argument))
        continue;
      culprit = &argument;
      return refuse(name() + " expects " + writtenType(param[0]) + " here, but found " +
                    body.describe(argument));
    }
    return refuse("cannot infer " + quote(typeParams[index].text) + " for " + name() +
                  "; write it, as in " + StringRef(decl.node->text) + "<float32>(...)");
  }

  /// Each `@Vmap` turns the parameters into arrays.
  size_t vectorizations() const {
    return llvm::count_if(decl.node->annotations(),
                          [](const Node &annotation) { return annotation.text == "Vmap"; });
  }

  Type asCallersSeeIt(Type declared) const {
    for (size_t i = vectorizations(); declared && i > 0; --i)
      declared = ir::ArrayType::get(&program.context, declared);
    return declared;
  }

  Type parameterType(const Scope &scope, size_t index) {
    const Node &type = paramAt(index)[0];
    if (isLoose(type, "Any") || isLoose(type, "Reference"))
      return {};
    if (!isLoose(type, "Operand"))
      return program.resolveType(scope, type);
    Type element = program.resolveType(scope, type[0]);
    Type given = body.naturalType(arguments[index]);
    return given && ir::isScalar(given) ? element : ir::HandleType::get(&program.context, element);
  }

  bool accept(size_t index, Type type) {
    const Operand &argument = arguments[index];
    const Node &written = paramAt(index)[0];
    Type given = body.naturalType(argument);
    if (isLoose(written, "Any") ||
        (isLoose(written, "Reference") && given && ir::isReference(given)))
      return true;
    if (!type && !isLoose(written, "Reference"))
      return false;
    int step = type ? body.conversionCost(argument, type) : -1;
    cost += step;
    if (step >= 0)
      return true;
    culprit = &argument;
    wanted = type;
    return refuse(name() + " expects " + (type ? ir::spell(type) : "an object or an array") +
                  " here, but found " + body.describe(argument));
  }

  Body &body;
  Program &program;
  const Node &at;
  const Candidate &decl;
  std::vector<Operand> &arguments;
  const Node &params;
  const Node &typeParams;
  SmallVector<Type> inferred;
  std::vector<std::vector<Operand>> loose;
};

std::optional<Match> Body::resolveCall(const Node &at, ArrayRef<Candidate> candidates,
                                       ArrayRef<Type> typeArgs, std::vector<Operand> &arguments,
                                       Type hint, std::string *problem) {
  std::optional<Match> best;
  std::optional<Matcher> nearest;
  const Node *rival = nullptr;
  int bestCost = 0;
  for (const Candidate &candidate : candidates) {
    if (llvm::any_of(arguments, std::mem_fn(&Operand::failed)))
      return std::nullopt;
    Matcher matcher(*this, at, candidate, arguments);
    std::optional<Match> match = matcher.run(typeArgs, hint);
    if (!match && (!nearest || matcher.progress > nearest->progress))
      nearest.emplace(matcher);
    // Ties go to the earlier one if it overrides the other, and within the library.
    if (match && best && matcher.cost == bestCost && candidate.owner == best->decl.owner &&
        candidate.file == best->decl.file && !candidate.file->isLibrary &&
        writtenSignature(*candidate.node) != writtenSignature(*best->decl.node))
      rival = candidate.node;
    if (match && (!best || matcher.cost < bestCost)) {
      best = std::move(match);
      bestCost = matcher.cost;
      rival = nullptr;
    }
  }
  if (best && rival) {
    typeError(at, "this call fits both " + writtenSignature(*best->decl.node) + " and " +
                      writtenSignature(*rival));
    return std::nullopt;
  }
  if (best || !nearest || nearest->problem.empty())
    return best;
  if (problem) {
    *problem = nearest->problem;
    return std::nullopt;
  }
  Diagnostic &diagnostic =
      error(ErrorCode::Type, nearest->culprit ? *nearest->culprit->node : at, nearest->problem);
  if (nearest->wanted)
    explainMismatch(diagnostic, *nearest->culprit, nearest->wanted);
  llvm::SmallSetVector<StringAttr, 4> signatures;
  for (const Candidate &candidate : candidates)
    signatures.insert(builder.getStringAttr(writtenSignature(*candidate.node)));
  if (signatures.size() > 1 || nearest->progress == 0)
    for (StringAttr signature : signatures)
      diagnostic.note("it is declared as " + signature.str());
  // NumPy's reductions take an axis, and ours have a second name for that.
  const Candidate &first = candidates.front();
  std::string alongAxis = std::string(first.node->text) + "Axis";
  if (nearest->progress == 0 && first.file->isLibrary && first.owner &&
      !program.findMethods(*first.owner, alongAxis).empty())
    diagnostic.note("along one axis, use " + alongAxis);
  return std::nullopt;
}

} // namespace oblea::check
