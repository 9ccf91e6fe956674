// Whole programs and their entry points.
#include "frontend/FrontendState.h"
#include "llvm/Support/Path.h"

namespace oblea {

using namespace check;

namespace {

bool takesNothingOrArguments(const Function &function) {
  return function.params.empty() ||
         (function.params.size() == 1 && ir::spell(function.params[0]) == "String[]");
}

mlir::StringAttr emitEntry(Program &program, const Function &function, bool print) {
  ir::FuncOp entry = program.addProcedure("entry", "", program.types.getUnknownLoc());
  Body(program, {function.decl.file}, entry).emitEntry(function, print);
  program.finish();
  return entry.getSymNameAttr();
}

/// The static functions that `f`, `C.f` or `package.C.f` may mean.
SmallVector<Candidate> findStatic(Program &program, File &file, StringRef name) {
  if (!file.package.empty())
    name.consume_front(file.package + ".");
  auto [className, method] = name.rsplit('.');
  SmallVector<Candidate> found = program.findFunctions(file, name);
  std::set<std::string> owners;
  if (!method.empty())
    owners.insert(className.str());
  else if (found.empty())
    owners.insert(file.classes.keys().begin(), file.classes.keys().end());
  for (const std::string &owner : owners)
    if (ClassDecl *decl = program.findClass(file, owner);
        decl && (!method.empty() || decl->file == &file))
      for (const Candidate &candidate :
           program.findMethods(program.rawClass(*decl), method.empty() ? name : method))
        if (!candidate.needsReceiver() && !candidate.file->isLibrary &&
            (!method.empty() || candidate.owner->decl == decl))
          found.push_back(candidate);
  return found;
}

} // namespace

Frontend::Frontend(mlir::MLIRContext &context, Sources &sources,
                   std::span<const ast::LibraryFile> library,
                   std::vector<std::string> searchFolders, Diagnostics &errors)
    : program(std::make_unique<Program>(context, sources, library, errors)),
      state(std::make_unique<State>()) {
  program->searchFolders = std::move(searchFolders);
  state->file = &program->addFile();
}

Frontend::~Frontend() = default;

mlir::ModuleOp Frontend::module() { return *program->module; }
mlir::SymbolTable &Frontend::symbols() { return program->symbols; }

void Frontend::loadProgram(const std::string &path, std::optional<std::string> text) {
  const Node *root = text ? program->sources.parseText(path, std::move(*text), program->errors)
                          : program->sources.parseFile(path, program->errors);
  if (root)
    load(*root);
}

void Frontend::addEarlierText(std::string name, std::string text) {
  state->earlierTexts.emplace_back(std::move(name), std::move(text));
}

void Frontend::loadForEditor(const Node &root) {
  program->index.file = root.file;
  load(root);
}

Survey Frontend::survey(const Node &root) { return {*program, *state->file, root}; }

static void declareOver(Program &program, File &file, const Node &root) {
  for (const Node &item : root)
    if (item.is(Kind::Method))
      file.functions.erase(item.text);
    else if (item.is(Kind::Class))
      file.classes.erase(item.text);
  program.declare(file, root);
}

void Frontend::load(const Node &root) {
  const std::string &path = state->path = root.file;
  program->searchFolders.insert(program->searchFolders.begin(),
                                llvm::sys::path::parent_path(path).str());
  File &file = *state->file;
  program->rememberFile(path, file);
  for (const auto &[name, text] : state->earlierTexts) {
    if (const Node *earlier = program->sources.parseText(name, text, program->errors))
      declareOver(*program, file, *earlier);
    file.script.clear();
    program->pending.clear();
  }
  declareOver(*program, file, root);
  // A missing or malformed import would make every use of its names an error.
  if (program->importFailed)
    return;
  program->finish();
  if (file.script.empty())
    return;
  ir::FuncOp script = program->addProcedure("script", scriptName, program->locate(root));
  Body(*program, {&file}, script).emitScript(file.script);
  program->finish();
  state->script = script.getSymNameAttr();
}

mlir::StringAttr Frontend::mainEntry() {
  if (state->script)
    return state->script;
  SmallVector<Function *> mains;
  SmallVector<Candidate> named = findStatic(*program, *state->file, "main");
  llvm::erase_if(named, [&](const Candidate &one) { return !state->isOwn(*one.node); });
  for (const Candidate &candidate : named) {
    Function *function =
        candidate.node->typeParams().empty() ? program->instantiate(candidate) : nullptr;
    if (function && function->symbol && takesNothingOrArguments(*function) &&
        (!function->type.getNumResults() || function->type.getResult(0).isInteger(32)))
      mains.push_back(function);
  }
  if (mains.size() == 1)
    return emitEntry(*program, *mains[0], false);
  Scope scope{state->file};
  if (mains.size() > 1)
    program
        ->error(scope, ErrorCode::Name, *mains[1]->decl.node,
                "there is more than one 'main'; choose with --entry")
        .note("another is", mains[0]->decl.node->site());
  else if (!named.empty())
    program->error(scope, ErrorCode::Type, *named[0].node,
                   "'main' takes nothing or a String[], and returns void or int32");
  else if (state->file->classes.empty() && state->file->functions.empty())
    return program->addProcedure("script", "", program->types.getUnknownLoc()).getSymNameAttr();
  else
    program->errors.push_back({ErrorCode::Name,
                               "there is nothing to run: no statement and no static 'main'",
                               {state->path, "", 1, 1, 1, 1},
                               {{"--entry NAME runs another function"}}});
  return {};
}

static void reportMissing(Diagnostics &errors, const std::string &path, StringRef name,
                          StringRef what) {
  errors.push_back({ErrorCode::Name,
                    "there is no static function " + quote(name) + what.str(),
                    {path, "", 1, 1, 1, 1}});
}

mlir::StringAttr Frontend::namedEntry(StringRef name) {
  for (const Candidate &candidate : findStatic(*program, *state->file, name)) {
    Function *function =
        candidate.node->typeParams().empty() ? program->instantiate(candidate) : nullptr;
    if (function && function->symbol && takesNothingOrArguments(*function))
      return emitEntry(*program, *function, true);
  }
  reportMissing(program->errors, state->path, name, " that takes no arguments");
  return {};
}

mlir::StringAttr Frontend::findFunction(StringRef name) {
  SmallVector<Candidate> found = findStatic(*program, *state->file, name);
  if (found.size() != 1) {
    reportMissing(program->errors, state->path, name, found.empty() ? "" : " without overloads");
    return {};
  }
  Scope scope = program->scopeOf(found[0]);
  for (const Node &param : found[0].node->typeParams())
    scope.bindings.emplace_back(param.text, program->types.getF32Type());
  auto params = llvm::map_to_vector(found[0].node->params(), [&](const Node &param) {
    return program->resolveType(scope, param[0]);
  });
  if (llvm::is_contained(params, Type()))
    return {};
  mlir::StringAttr symbol =
      program->instantiate(found[0], scope.bindings, params, scope, *found[0].node).symbol;
  program->finish();
  state->found = found[0].node;
  return symbol;
}

std::vector<std::string> Frontend::parametersOfFound() const {
  return parameterNames(*state->found);
}

} // namespace oblea
