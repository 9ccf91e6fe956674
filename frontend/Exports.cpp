// The functions of a program that an embedder can call.
#include "frontend/FrontendState.h"

namespace oblea {

using namespace check;

void Body::emitFieldEntry(StringAttr symbol, const Function *function, size_t count,
                          Class *created) {
  // It has no location, which keeps it out of stack traces.
  Location nowhere = func.getLoc();
  FunctionType type = ir::signatureOf(program.symbols.lookup(symbol));
  SmallVector<Value> arguments;
  if (created)
    arguments.push_back(ir::NewOp::create(builder, nowhere, created->type,
                                          program.realize(*created).type.getSymbol().strref(),
                                          mlir::ValueRange()));
  size_t receivers = function && function->decl.needsReceiver() && !created;
  for (auto [index, input] : llvm::enumerate(type.getInputs().drop_front(arguments.size())))
    arguments.push_back(
        index < count
            ? ir::GetOp::create(builder, nowhere, input, func.getBody()->getArgument(0), index)
            : defaultArgument(function->scope, function->decl.node->params()[index - receivers][1],
                              input));
  if (llvm::is_contained(arguments, Value()))
    return;
  auto call = ir::CallOp::create(builder, nowhere, type.getResults(), symbol.strref(), arguments);
  ir::ReturnOp::create(builder, nowhere, created ? arguments[0] : call.getResult());
}

std::optional<Match> Body::matchFromOutside(const Node &at, ArrayRef<Candidate> candidates,
                                            const Node &call, std::string &problem) {
  std::vector<Operand> operands;
  for (const Node &argument : call.params()) {
    StringRef written = argument[0].text;
    Operand &next = operands.emplace_back(Operand{.form = Operand::Null, .node = &at});
    if (written == "int" || written == "float")
      next = Operand::of(at, written == "int" ? Number::integer(1) : Number::real(1));
    else if (Type type = written == "void" ? Type() : program.resolveType(scope, argument[0]))
      next = Operand::of(
          at, constant(at, type, ir::isScalar(type) ? ir::numberAttr(type, 0) : mlir::Attribute()));
    next.label = argument.text == "_" ? nullptr : &argument;
  }
  auto typeArgs = typeArguments(call.resultType());
  return typeArgs ? resolveCall(at, candidates, *typeArgs, operands, {}, &problem) : std::nullopt;
}

namespace {

/// `function` is null for a class's default constructor.
Frontend::Export exported(Program &program, const std::string &name, StringAttr symbol,
                          const Function *function, Class *created = nullptr) {
  FunctionType type = ir::signatureOf(program.symbols.lookup(symbol));
  if (created)
    type = program.functionType(type.getInputs().drop_front(), created->type);
  Frontend::Export described{.name = name, .symbol = symbol, .type = type};
  size_t required = type.getNumInputs();
  if (function) {
    const Node &node = *function->decl.node;
    if (function->decl.needsReceiver() && !created)
      described.parameters.emplace_back("this");
    llvm::append_range(described.parameters, parameterNames(node));
    described.doc = program.commentOf(node);
    // What Vmap or a derivative takes has no default.
    for (size_t own = node.params().size();
         addedParameters(node).empty() && own > 0 && node.params()[own - 1][1] &&
         function->params[own - 1] == type.getInput(required - 1);
         --own)
      --required;
  }
  // Any type of reference would do: a function value's fields need no class.
  Type holder = program.types.getFunctionType({}, {});
  for (size_t count = type.getNumInputs() + 1; count-- > required;) {
    ir::FuncOp entry =
        program.addFunc("entry", "", program.types.getFunctionType(holder, type.getResults()),
                        program.types.getUnknownLoc());
    Body(program, function ? function->scope : created->scope, entry)
        .emitFieldEntry(symbol, function, count, created);
    described.entries.push_back(entry.getSymNameAttr());
  }
  return described;
}

Frontend::Export exported(Program &program, const std::string &name, const Function *function) {
  if (!function || !function->symbol)
    return {.name = name};
  return exported(program, name, function->symbol, function,
                  function->decl.node->has(ast::Constructor) ? function->decl.owner : nullptr);
}

bool hasInstances(const ClassDecl *decl, const File &file) {
  return decl && decl->file == &file && !decl->node->has(ast::Abstract);
}

Class *classNamed(Program &program, StringAttr symbol) {
  return symbol ? program.classOf(ir::ObjectType::get(&program.context, symbol)) : nullptr;
}

/// The public ones; see `Frontend::overloads`.
SmallVector<Candidate> findCandidates(Program &program, File &file, StringAttr owner,
                                      StringRef name) {
  SmallVector<Candidate> found;
  auto [first, member] = name.split('.');
  ClassDecl *decl = owner ? nullptr : file.classes.lookup(first);
  if (Class *of = classNamed(program, owner))
    found = program.findMethods(*of, name);
  else if (decl && !member.empty())
    found = program.findMethods(program.rawClass(*decl), member);
  else if (hasInstances(decl, file))
    for (const Node *node : decl->constructors)
      found.push_back({node, &file, &program.rawClass(*decl)});
  else if (!owner)
    found = program.findFunctions(file, name);
  llvm::erase_if(found, [&](const Candidate &one) {
    return one.node->has(ast::Private) ||
           (!one.node->has(ast::Constructor) && one.needsReceiver() != static_cast<bool>(owner));
  });
  return found;
}

bool isGeneric(const Candidate &one) {
  return !one.node->typeParams().empty() ||
         (one.node->has(ast::Constructor) && !one.owner->node().typeParams().empty());
}

std::string parameterList(const Node &node) {
  return writtenSignature(node).substr(node.text.size());
}

Frontend::Export describe(Program &program, const std::string &name, ArrayRef<Candidate> all) {
  Frontend::Export described{.name = name};
  SmallVector<Candidate> statics(
      llvm::make_filter_range(all, [](const Candidate &one) { return !one.needsReceiver(); }));
  described.isListed = !statics.empty();
  const Node &node = *(statics.empty() ? all[0] : statics[0]).node;
  auto refuse = [&](StringRef reason, const Twine &advice) {
    described.refusal = {ErrorCode::Type,
                         quote(name) + " cannot be called from outside: " + reason.str(),
                         node.site(),
                         {{advice.str()}}};
    return described;
  };
  if (statics.empty())
    return refuse("it is an instance method", "ask for it with oblea_module_member");
  if (statics.size() > 1)
    return refuse("it is overloaded",
                  "name one with its parameters, as in " + quote(name + parameterList(node)));
  if (!node.typeParams().empty())
    return refuse("it is generic", "ask for it with oblea_module_instantiate");
  Function *function = program.instantiate(statics[0]);
  if (!function || !function->symbol)
    return refuse("it has an error", "see what compiling reported");
  return exported(program, name, function);
}

} // namespace

std::vector<Frontend::Export> Frontend::exports() {
  File &file = *state->file;
  std::map<std::string, SmallVector<Candidate, 1>> declared;
  auto add = [&](const std::string &prefix, const auto &functions, Class *owner) {
    for (const auto &overloads : functions)
      for (const Node *node : overloads.second)
        if (!node->has(ast::Private) && state->isOwn(*node))
          declared[prefix + overloads.first().str()].push_back({node, &file, owner});
  };
  add("", file.functions, nullptr);
  for (const auto &named : file.classes)
    if (ClassDecl *decl = named.second; decl && decl->file == &file)
      add(named.first().str() + ".", decl->methods, &program->rawClass(*decl));

  std::vector<Export> all;
  for (const auto &[name, candidates] : declared) {
    all.push_back(describe(*program, name, candidates));
    if (candidates.size() > 1)
      for (const Candidate &one : candidates)
        all.emplace_back(describe(*program, name + parameterList(*one.node), one)).isListed = false;
  }
  program->finish();
  return all;
}

std::vector<std::string> Frontend::classNames() {
  std::vector<std::string> names;
  for (const auto &named : state->file->classes)
    if (hasInstances(named.second, *state->file) && state->isOwn(*named.second->node))
      names.push_back(named.first().str());
  llvm::sort(names);
  return names;
}

std::vector<Frontend::Export> Frontend::overloads(StringAttr owner, StringRef name) {
  state->beforeAdding = program->mark();
  std::vector<Export> all;
  Class *of = classNamed(*program, owner);
  std::string full = of ? ir::spell(of->type) + "." + name.str() : name.str();
  ClassDecl *decl = owner ? nullptr : state->file->classes.lookup(name);
  if (hasInstances(decl, *state->file) && decl->constructors.empty() &&
      decl->node->typeParams().empty())
    all.push_back(
        exported(*program, full, program->defaultConstructor(*decl->raw), nullptr, decl->raw));
  DenseSet<const Function *> seen;
  for (const Candidate &one : findCandidates(*program, *state->file, owner, name)) {
    const Function *function = isGeneric(one) ? nullptr : program->instantiate(one);
    // The object's own class decides which of several of one signature runs.
    if (const Function *chosen =
            function && of ? program->realize(*of).methods.lookup(program->selectorOf(*function))
                           : nullptr)
      function = chosen;
    if (function && function->symbol && seen.insert(function).second)
      all.push_back(exported(*program, full, function));
  }
  program->finish();
  return all;
}

Frontend::Export Frontend::instantiate(StringAttr owner, StringRef name, StringRef arguments) {
  state->beforeAdding = program->mark();
  Class *of = classNamed(*program, owner);
  std::string full = of ? ir::spell(of->type) + "." + name.str() : name.str();
  auto refuse = [&](ErrorCode code, const Twine &why) {
    return Export{.name = full, .refusal = {code, why.str()}};
  };
  auto candidates = llvm::filter_to_vector(
      findCandidates(*program, *state->file, owner, name.split('<').first), isGeneric);
  if (candidates.empty())
    return refuse(ErrorCode::Name, "there is no generic function " + quote(full));
  Diagnostics ignored;
  std::unique_ptr<ast::Tree> tree = ast::parse(
      "", ("R" + name.substr(name.find('<')) + " f(" + arguments + ") {}").str(), ignored);
  if (!tree || tree->root.size() != 1 || !tree->root[0].is(Kind::Method))
    return refuse(ErrorCode::Syntax, quote(arguments) + " is no list of types and names");
  // Instances of generic classes keep the nodes that have named them.
  const Node &written = state->requests.emplace_back(std::move(tree))->root[0];

  const Node &at = *candidates.front().node;
  ir::FuncOp scratch = program->addProcedure("match", "", program->types.getUnknownLoc());
  std::string problem;
  std::optional<Match> match =
      Body(*program, {state->file}, scratch).matchFromOutside(at, candidates, written, problem);
  const Function *function = nullptr;
  if (match && at.has(ast::Constructor)) {
    match->decl.owner = program->instantiateClass(
        *match->decl.owner->decl, llvm::to_vector(llvm::make_second_range(match->bindings)),
        {state->file}, at);
    function = match->decl.owner ? program->instantiate(match->decl) : nullptr;
  } else if (match) {
    function =
        &program->instantiate(match->decl, match->bindings, match->params, {state->file}, at);
  }
  Export found = function && function->symbol ? exported(*program, full, function)
                                              : refuse(ErrorCode::Type, problem);
  program->finish();
  return found;
}

Frontend::Export Frontend::define(StringRef text) {
  state->beforeAdding = program->mark();
  std::unique_ptr<ast::Tree> tree = ast::parse(definitionName, text, program->errors);
  if (!tree || tree->root.empty() ||
      !llvm::all_of(tree->root, [](const Node &item) { return item.is(Kind::Method); }) ||
      !tree->root[tree->root.size() - 1].typeParams().empty())
    return {.refusal = {ErrorCode::Syntax,
                        "a definition holds only functions, of which the last is not generic"}};
  const Node &root = state->requests.emplace_back(std::move(tree))->root;
  const Node &last = root[root.size() - 1];
  File &file = program->addFile() = *state->file;
  program->declare(file, root);
  Export found =
      exported(*program, std::string(last.text), program->instantiate({&last, &file, nullptr}));
  program->finish();
  return found;
}

void Frontend::forgetAdded() { program->forgetSince(state->beforeAdding); }

std::vector<std::string> Frontend::methodNames(StringAttr owner) {
  Class *of = classNamed(*program, owner);
  std::set<std::string> names;
  for (const std::string &name : of ? program->memberNames(*of) : std::vector<std::string>())
    if (!findCandidates(*program, *state->file, owner, name).empty())
      names.insert(name);
  return {names.begin(), names.end()};
}

unsigned Frontend::modifiersOfField(StringAttr owner, size_t field) {
  Class *of = classNamed(*program, owner);
  return of && field < of->fields.size() ? of->fields[field].node->flags : 0;
}

std::string Frontend::variableAmong(ir::ClassOp statics) {
  for (const Class &owner : program->allClasses())
    if (owner.staticsOp == statics && !owner.decl->file->isLibrary)
      for (const Field &field : owner.staticFields)
        if (!field.node->has(ast::Final) ||
            !(ir::isScalar(field.type) || isa<ir::StringType>(field.type)))
          return std::string(owner.node().text) + "." + std::string(field.node->text);
  return "";
}

std::vector<std::pair<std::string, std::string>> Frontend::imports() {
  auto all = program->importedPaths;
  for (auto &[relative, path] : all)
    path = program->sources.textOf(path);
  return all;
}

} // namespace oblea
