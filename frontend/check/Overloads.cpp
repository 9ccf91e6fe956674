// Chooses among overloads, and infers type arguments.
#include "frontend/check/Advice.h"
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
        added(addedParameters(*decl.node).size()), inferred(typeParams.size()) {}

  std::optional<Match> run(ArrayRef<Type> typeArgs, Type hint) {
    if (!fitsCounts(typeArgs.size()) || !placeArguments())
      return std::nullopt;
    llvm::copy(typeArgs, inferred.begin());
    progress = 1;
    if (!typeParams.empty() && !infer(hint))
      return std::nullopt;
    Match match{decl, bindings()};
    Scope scope = scopeWithBindings();
    for (size_t i = 0; i < given.size(); ++i) {
      ++progress;
      match.order.push_back(given[i] ? static_cast<int>(given[i] - arguments.data()) : -1);
      // What an annotation adds is checked against the transformed function.
      if (i + added >= given.size())
        continue;
      match.params.push_back(parameterType(scope, i));
      if (given[i] && !accept(i, asCallersSeeIt(i, match.params.back())))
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
  std::string advice;
  const Node *badLabel = nullptr;
  const Operand *culprit = nullptr;
  Type wanted;

private:
  std::string name() const { return quote(decl.node->text); }
  const Node &paramAt(size_t index) const { return params[std::min(index, params.size() - 1)]; }
  /// The library's `Any`, `Reference`, `Axes`, `Nested<E>` and `Operand<E>` stand for several
  /// types.
  bool isLoose(const Node &type, StringRef which) const {
    return decl.file->isLibrary && type.text == std::string_view(which);
  }

  bool refuse(const Twine &why) {
    problem = why.str();
    return false;
  }

  bool fitsCounts(size_t typeArgs) {
    bool variadic = !params.empty() && paramAt(params.size()).has(ast::Variadic);
    size_t most = params.size() + added;
    size_t least = most - variadic;
    while (least > 0 && !added && params[least - 1][1])
      --least;
    // `t.f(x)` is `Tensor.f(t, x)`.
    bool countsReceiver = at.is(Kind::Call) && arguments.size() > at[2].size();
    if (arguments.size() < least || (arguments.size() > most && !variadic))
      return refuse(name() + " takes " +
                    (least + variadic < most ? Twine(least) + " to " : Twine()) +
                    counted(most, "argument") + ", not " + Twine(arguments.size()) +
                    (countsReceiver ? ", counting the value before the dot" : ""));
    if (typeArgs > typeParams.size())
      return refuse(name() + " takes " + counted(typeParams.size(), "type argument") + ", not " +
                    Twine(typeArgs));
    return true;
  }

  /// Fills `given`.
  bool placeArguments() {
    bool variadic = !params.empty() && paramAt(params.size()).has(ast::Variadic);
    given.resize(std::max(params.size() - variadic + added, arguments.size()));
    for (auto [index, argument] : llvm::enumerate(arguments)) {
      std::optional<size_t> position = index;
      if (argument.label)
        position = positionOf(params, argument.label->text);
      if (position && *position < given.size() && !given[*position]) {
        given[*position] = &argument;
        continue;
      }
      badLabel = argument.label;
      advice = position ? "" : adviceForParameter(badLabel->text);
      progress = 1;
      return refuse(position ? quote(badLabel->text) + " already has an argument"
                             : name() + " has no parameter " + quote(badLabel->text));
    }
    for (auto [param, argument] : llvm::zip(params, given))
      if (!argument && !param[1])
        return refuse(name() + " needs an argument for " + quote(param.text));
    return true;
  }

  void cook(Operand &argument, const Expectation &expected) {
    const Node *label = argument.label;
    argument = body.cook(std::move(argument), expected);
    argument.label = label;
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
    } else if (pattern.is(Kind::TupleType)) {
      parts = program.itemsOfTuple(type);
    } else if (Class *object = program.classOf(type)) {
      for (Class *ancestor : program.resolve(*object).ancestors)
        if (parts.empty() && ancestor->node().text == pattern.text)
          llvm::append_range(parts, llvm::make_second_range(ancestor->scope.bindings));
      // The pattern may leave the last type arguments to their defaults.
      parts.truncate(std::min(parts.size(), pattern.size()));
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
        cook(operand, {});
      loose[*index].push_back(operand);
    } else if (operand.form == Operand::List && pattern.is(Kind::ArrayType)) {
      for (Operand &item : operand.parts)
        gather(pattern[0], item);
    } else if (operand.form == Operand::List && isLoose(pattern, "Nested")) {
      for (Operand &item : operand.parts)
        gather(depthOf(item) ? pattern : pattern[0], item);
    } else if (operand.form == Operand::Tuple && pattern.is(Kind::TupleType)) {
      for (auto [part, item] : llvm::zip(pattern, operand.parts))
        gather(part, item);
    } else if (Type type = body.naturalType(operand); type && isLoose(pattern, "Nested")) {
      while (isa<ir::ArrayType>(type))
        type = cast<ir::ArrayType>(type).getItem();
      unify(pattern[0], type);
    } else if (type) {
      isLoose(pattern, "Operand") && ir::isScalar(type) ? gather(pattern[0], operand)
                                                        : unify(pattern, type);
    }
  }

  /// How deep arrays nest in it, going by the first items.
  size_t depthOf(const Operand &operand) {
    if (operand.form == Operand::List)
      return 1 + (operand.parts.empty() ? 0 : depthOf(operand.parts.front()));
    size_t depth = 0;
    for (Type type = body.naturalType(operand); llvm::isa_and_present<ir::ArrayType>(type); ++depth)
      type = cast<ir::ArrayType>(type).getItem();
    return depth;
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
      if (inferred[i] || loose[i].empty() ||
          (!withLiterals && llvm::none_of(loose[i], std::mem_fn(&Operand::isFixed))))
        continue;
      inferred[i] = body.commonType(loose[i]);
      if (!inferred[i])
        inferred[i] = body.naturalType(loose[i].front());
      // Where only a float will do, integers take that of the context, or else float64.
      Type widest = program.types.getF64Type();
      if (isInteger(inferred[i]) && !isAllowed(i, inferred[i]) && isAllowed(i, widest))
        inferred[i] = withLiterals ? widest : Type();
    }
  }

  /// Checks the lambdas that can tell something, once their parameter types are known.
  void learnFromFunctions() {
    for (auto [param, place] : llvm::zip(params, given)) {
      const Node &pattern = param[0];
      if (!place || place->form != Operand::Recipe || !pattern.is(Kind::FunctionType) ||
          isDetermined(pattern))
        continue;
      Operand &argument = *place;
      ArrayRef<Node> inputs(pattern.begin(), pattern.size() - 1);
      Expectation expected;
      if (llvm::all_of(inputs, [&](const Node &input) { return isDetermined(input); }))
        expected.params = llvm::map_to_vector(inputs, [&](const Node &input) {
          return program.resolveType(scopeWithBindings(), input);
        });
      if (expected.params ? llvm::is_contained(*expected.params, Type())
                          : body.needsContext(argument))
        continue;
      cook(argument, expected);
      if (!argument.failed())
        unify(pattern, body.naturalType(argument));
    }
  }

  bool infer(Type hint) {
    loose.resize(inferred.size());
    for (size_t i = 0; i < std::min(params.size(), given.size()); ++i) {
      std::deque<Node> pattern = {params[i][0]};
      for (const Node &annotation : llvm::reverse(decl.node->annotations())) {
        if (annotation.text == "Vmap" && !annotation[1])
          pattern.push_back({.kind = Kind::ArrayType, .count = 1, .children = &pattern.back()});
        else if (mapsAxis(annotation, i) && typeParamNamed(pattern.back()))
          pattern.push_back(
              {.kind = Kind::NamedType, .count = 1, .children = &pattern.back(), .text = "Tensor"});
      }
      if (given[i])
        gather(pattern.back(), *given[i]);
    }
    settleLoose(false);
    learnFromFunctions();
    takeFromContext(hint);
    // A literal setting, such as an epsilon, must not make a layer of the library float64.
    for (auto [type, param, operands] : llvm::zip(inferred, typeParams, loose))
      if (!type && param[1] && !operands.empty() && decl.file->isLibrary &&
          decl.node->has(ast::Constructor))
        type = program.resolveType(program.scopeOf(decl), param[1]);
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
    for (auto [param, argument] : llvm::zip(params, given)) {
      if (!argument || !mentions(param[0], index) || !body.naturalType(*argument))
        continue;
      culprit = argument;
      return refuse(name() + " expects " + writtenType(param[0]) + " here, but found " +
                    body.describe(*argument));
    }
    return refuse("cannot infer " + quote(typeParams[index].text) + " for " + name() +
                  "; write it, as in " + StringRef(decl.node->text) + "<float32>(...)");
  }

  static bool mapsAxis(const Node &annotation, size_t index) {
    return annotation.text == "Vmap" && index + 1 < annotation.size() && annotation[index + 1] &&
           !annotation[index + 1].is(Kind::Null);
  }

  /// Each `@Vmap` turns the parameters into arrays, or the scalars that it maps into tensors.
  Type asCallersSeeIt(size_t index, Type type) const {
    for (const Node &annotation : llvm::reverse(decl.node->annotations())) {
      if (type && annotation.text == "Vmap" && !annotation[1])
        type = ir::ArrayType::get(&program.context, type);
      else if (type && mapsAxis(annotation, index))
        type = program.batchedType(type, at);
    }
    return type;
  }

  Type parameterType(const Scope &scope, size_t index) {
    const Node &type = paramAt(index)[0];
    if (isLoose(type, "Any") || isLoose(type, "Reference"))
      return {};
    if (!isLoose(type, "Operand") && !isLoose(type, "Nested"))
      return program.resolveType(scope, type);
    Type element = program.resolveType(scope, type[0]);
    if (isLoose(type, "Nested")) {
      for (size_t depth = std::max<size_t>(depthOf(*given[index]), 1); depth > 0; --depth)
        element = ir::ArrayType::get(&program.context, element);
      return element;
    }
    Type own = body.naturalType(*given[index]);
    return own && ir::isScalar(own) ? element : ir::HandleType::get(&program.context, element);
  }

  bool accept(size_t index, Type type) {
    const Operand &argument = *given[index];
    const Node &written = paramAt(index)[0];
    Type own = body.naturalType(argument);
    if (isLoose(written, "Any") || (isLoose(written, "Reference") && own && ir::isReference(own)))
      return true;
    if (isLoose(written, "Axes") && (!own || ir::isScalar(own)) && argument.form != Operand::Null &&
        argument.form != Operand::List)
      type = program.types.getI64Type();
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
  /// How many parameters the annotations add.
  size_t added;
  /// By parameter; null where the argument is left out.
  SmallVector<Operand *> given;
  SmallVector<Type> inferred;
  std::vector<std::vector<Operand>> loose;
};

std::optional<Match> Body::resolveCall(const Node &at, ArrayRef<Candidate> candidates,
                                       ArrayRef<Type> typeArgs, std::vector<Operand> &arguments,
                                       Type hint, std::string *problem) {
  program.index.noteCandidates(at, candidates, arguments.size());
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
    // Ties go to the earlier one if it overrides the other. Within the library they go to the one
    // that needs fewer defaults, and then to the earlier one.
    if (match && best && matcher.cost == bestCost && candidate.owner == best->decl.owner &&
        candidate.file == best->decl.file && !candidate.file->isLibrary &&
        writtenSignature(*candidate.node) != writtenSignature(*best->decl.node))
      rival = candidate.node;
    bool needsFewerDefaults = match && best && matcher.cost == bestCost &&
                              candidate.file->isLibrary && match->order.size() < best->order.size();
    if (match && (!best || matcher.cost < bestCost || needsFewerDefaults)) {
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
  const Node &place = nearest->culprit    ? *nearest->culprit->node
                      : nearest->badLabel ? *nearest->badLabel
                                          : at;
  Diagnostic &diagnostic = error(ErrorCode::Type, place, nearest->problem);
  if (!nearest->advice.empty())
    diagnostic.note(nearest->advice);
  if (nearest->wanted)
    explainMismatch(diagnostic, *nearest->culprit, nearest->wanted);
  llvm::SmallSetVector<StringAttr, 4> signatures;
  for (const Candidate &candidate : candidates)
    signatures.insert(builder.getStringAttr(writtenSignature(*candidate.node)));
  if (signatures.size() > 1 || nearest->progress == 0)
    for (StringAttr signature : signatures)
      diagnostic.note("it is declared as " + signature.str());
  return std::nullopt;
}

} // namespace oblea::check
