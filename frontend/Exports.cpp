// The functions of a program that an embedder can call.
#include "frontend/FrontendState.h"

namespace oblea {

using namespace check;

namespace {

/// It has no location, which keeps it out of stack traces.
StringAttr emitFieldEntry(Program &program, const Function &function) {
  Location nowhere = program.types.getUnknownLoc();
  // Any type of reference would do: a function value's fields need no class.
  Type holder = program.types.getFunctionType({}, {});
  ArrayRef<Type> results = function.type.getResults();
  ir::FuncOp entry =
      program.addFunc("entry", "", program.types.getFunctionType(holder, results), nowhere);
  auto builder = mlir::OpBuilder::atBlockEnd(entry.getBody());
  SmallVector<Value> arguments;
  for (auto [index, type] : llvm::enumerate(function.type.getInputs()))
    arguments.push_back(
        ir::GetOp::create(builder, nowhere, type, entry.getBody()->getArgument(0), index));
  auto call = ir::CallOp::create(builder, nowhere, results, function.symbol.strref(), arguments);
  ir::ReturnOp::create(builder, nowhere, call.getResult());
  return entry.getSymNameAttr();
}

Frontend::Export describe(Program &program, const std::string &name, ArrayRef<Candidate> all) {
  Frontend::Export described{.name = name};
  SmallVector<Candidate> statics(
      llvm::make_filter_range(all, [](const Candidate &one) { return !one.needsReceiver(); }));
  described.isStatic = !statics.empty();
  const Node &node = *(statics.empty() ? all[0] : statics[0]).node;
  auto refuse = [&](StringRef reason, StringRef advice) {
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
    return refuse("it is overloaded", "add a function of another name that calls the one you mean");
  if (!node.typeParams().empty())
    return refuse("it is generic", "add a function that calls it with the types you mean");
  Function *function = program.instantiate(statics[0]);
  if (!function || !function->symbol)
    return refuse("it has an error", "see what compiling reported");
  for (const Node &param : node.params())
    described.parameters.emplace_back(param.text);
  described.symbol = function->symbol;
  described.entry = emitFieldEntry(program, *function);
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
  all.reserve(declared.size());
  for (const auto &[name, candidates] : declared)
    all.push_back(describe(*program, name, candidates));
  program->finish();
  return all;
}

} // namespace oblea
