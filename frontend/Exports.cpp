// The functions of a program that an embedder can call.
#include "frontend/FrontendState.h"

namespace oblea {

using namespace check;

void Body::emitFieldEntry(const Function &function, size_t count) {
  // It has no location, which keeps it out of stack traces.
  Location nowhere = func.getLoc();
  SmallVector<Value> arguments;
  for (auto [index, type] : llvm::enumerate(function.type.getInputs()))
    arguments.push_back(
        index < count
            ? ir::GetOp::create(builder, nowhere, type, func.getBody()->getArgument(0), index)
            : defaultArgument(function.scope, function.decl.node->params()[index][1], type));
  if (llvm::is_contained(arguments, Value()))
    return;
  auto call = ir::CallOp::create(builder, nowhere, function.type.getResults(),
                                 function.symbol.strref(), arguments);
  ir::ReturnOp::create(builder, nowhere, call.getResult());
}

namespace {

std::vector<StringAttr> emitEntries(Program &program, const Function &function) {
  // Any type of reference would do: a function value's fields need no class.
  Type holder = program.types.getFunctionType({}, {});
  FunctionType type = program.types.getFunctionType(holder, function.type.getResults());
  std::vector<StringAttr> entries;
  for (size_t count = function.params.size();; --count) {
    ir::FuncOp entry = program.addFunc("entry", "", type, program.types.getUnknownLoc());
    Body(program, function.scope, entry).emitFieldEntry(function, count);
    entries.push_back(entry.getSymNameAttr());
    // Vmap's arrays have no default.
    if (count == 0 || !function.decl.node->params()[count - 1][1] ||
        function.params[count - 1] != function.type.getInput(count - 1))
      return entries;
  }
}

/// The `///` lines above a declaration and its annotations.
std::string docOf(const Sources &sources, const Node &node) {
  rt::Site site = (node.annotations().empty() ? node : node.annotations()[0]).site();
  SmallVector<StringRef> lines;
  while (--site.line > 0) {
    StringRef line = StringRef(sources.lineOf(site)).trim();
    if (!line.consume_front("///"))
      break;
    line.consume_front(" ");
    lines.push_back(line);
  }
  return llvm::join(llvm::reverse(lines), "\n");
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
    return refuse("it is an instance method",
                  "add a static function that takes the object and calls it");
  if (statics.size() > 1)
    return refuse("it is overloaded",
                  "name one with its parameters, as in " + quote(name + parameterList(node)));
  if (!node.typeParams().empty())
    return refuse("it is generic", "add a function that calls it with the types you mean");
  Function *function = program.instantiate(statics[0]);
  if (!function || !function->symbol)
    return refuse("it has an error", "see what compiling reported");
  for (const Node &param : node.params())
    described.parameters.emplace_back(param.text);
  described.symbol = function->symbol;
  described.doc = docOf(program.sources, node);
  described.entries = emitEntries(program, *function);
  return described;
}

} // namespace

std::vector<Frontend::Export> Frontend::exports() {
  File &file = *state->file;
  std::map<std::string, SmallVector<Candidate, 1>> declared;
  auto add = [&](const std::string &prefix, const auto &functions, Class *owner) {
    for (const auto &overloads : functions)
      for (const Node *node : overloads.second)
        if (!node->has(ast::Private))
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

std::vector<std::pair<std::string, std::string>> Frontend::imports() {
  auto all = program->importedPaths;
  for (auto &[relative, path] : all)
    path = program->sources.textOf(path);
  return all;
}

} // namespace oblea
