// Interactive sessions: inputs that build on each other, and redefine what came before.
#include "frontend/FrontendState.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

namespace oblea {

using namespace check;

namespace {

bool mentions(const Node &node, StringRef name) {
  if ((node.is(Kind::Name) || node.is(Kind::NamedType)) && StringRef(node.text) == name)
    return true;
  return llvm::any_of(node, [&](const Node &child) { return mentions(child, name); });
}

void forEachWrittenName(const Node &node, llvm::function_ref<void(StringRef)> use) {
  if (node.is(Kind::Local))
    use(node.text);
  else if ((node.is(Kind::Assign) || node.is(Kind::Step)) && node[0].is(Kind::Name))
    use(node[0].text);
  for (const Node &child : node)
    forEachWrittenName(child, use);
}

/// What, besides the parameters, makes up the type that a function's callers see.
std::string writtenResult(const Node &function) {
  std::string text = writtenType(function.resultType());
  for (const Node &annotation : function.annotations())
    if (llvm::is_contained({"Grad", "GradAll", "Vmap"}, annotation.text))
      text += "@" + std::string(annotation.text) +
              (annotation[0].empty() ? "" : std::string(annotation[0][0].text));
  return text;
}

/// The file's own declarations that name one of `changed`, or name one that does, in a fixed order.
std::vector<const Node *> findUsers(File &file, SmallVector<StringRef> changed) {
  llvm::SetVector<const Node *> users;
  llvm::StringSet<> seen;
  while (!changed.empty()) {
    StringRef name = changed.pop_back_val();
    auto consider = [&](const Node *declaration) {
      if (mentions(*declaration, name) && users.insert(declaration))
        changed.push_back(declaration->text);
    };
    if (!seen.insert(name).second)
      continue;
    for (const auto &entry : file.classes)
      if (entry.second->file == &file)
        consider(entry.second->node);
    for (const auto &entry : file.functions)
      llvm::for_each(entry.second, consider);
  }
  return {users.begin(), users.end()};
}

} // namespace

void Frontend::State::remember(const Node &root, Program::Mark mark) {
  before = {.package = file->package,
            .imports = file->imported.size(),
            .statements = file->script.size(),
            .mark = mark};
  for (const Node &item : root) {
    if (item.is(Kind::Class) || item.is(Kind::Import)) {
      StringRef name = item.text.substr(item.text.rfind('.') + 1);
      before.classes[name] = file->classes.lookup(name);
    } else if (item.is(Kind::Method)) {
      before.functions[item.text] = file->functions.lookup(item.text);
    }
  }
  forEachWrittenName(root, [&](StringRef name) {
    before.variables[name] =
        variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

Frontend::Input Frontend::addInput(const Node &root) {
  File &file = *state->file;
  state->remember(root, program->mark());
  program->importFailed = false;
  // Like a program, an input imports from its own folder; a typed one has the working directory.
  program->searchFolders.insert(program->searchFolders.begin(),
                                llvm::sys::path::parent_path(root.file).str());
  program->declare(file, root, true);
  program->searchFolders.erase(program->searchFolders.begin());
  program->finish();

  Input input;
  input.redefines = llvm::any_of(state->before.functions,
                                 [](const auto &entry) { return !entry.second.empty(); }) ||
                    llvm::any_of(state->before.classes, [&](const auto &entry) {
                      return entry.second && entry.second != file.classes.lookup(entry.first);
                    });
  size_t first = state->before.statements;
  if (file.script.size() == first || program->importFailed)
    return input;
  ir::FuncOp script = program->addProcedure("input", scriptName, program->locate(root));
  Body(*program, {&file}, script)
      .emitScript(ArrayRef(file.script).drop_front(first), &state->variables);
  program->finish();
  input.function = script.getSymNameAttr();
  return input;
}

void Frontend::rejectInput() {
  File &file = *state->file;
  const State::Before &before = state->before;
  for (auto [name, decl] : before.classes)
    if (decl)
      file.classes[name] = decl;
    else
      file.classes.erase(name);
  for (const auto &[name, overloads] : before.functions)
    if (!overloads.empty())
      file.functions[name] = overloads;
    else
      file.functions.erase(name);
  for (const auto &[name, variable] : before.variables)
    if (variable)
      state->variables[name] = *variable;
    else
      state->variables.erase(name);
  file.package = before.package;
  file.imported.truncate(before.imports);
  file.script.resize(before.statements);
  program->forgetSince(before.mark);
}

void Frontend::acceptInput() {
  File &file = *state->file;
  SmallVector<StringRef> changed;
  DenseSet<const Node *> fresh;
  for (const auto &[name, earlier] : state->before.functions) {
    for (const Node *function : file.functions.lookup(name)) {
      if (llvm::is_contained(earlier, function))
        continue;
      fresh.insert(function);
      for (const Node *old : earlier) {
        if (writtenSignature(*function) != writtenSignature(*old))
          continue;
        program->redirect(*old, {function, &file, nullptr});
        if (writtenResult(*function) != writtenResult(*old))
          changed.push_back(name);
      }
    }
  }
  for (auto [name, earlier] : state->before.classes) {
    ClassDecl *decl = file.classes.lookup(name);
    if (decl && decl != earlier)
      fresh.insert(decl->node);
    if (earlier && decl != earlier)
      changed.push_back(name);
  }
  if (!changed.empty())
    redeclareUsersOf(changed, fresh);
}

/// Checks again whatever depends on a class or function whose type has changed. If any of that no
/// longer fits, all of it stays as it was.
void Frontend::redeclareUsersOf(ArrayRef<StringRef> names, const DenseSet<const Node *> &fresh) {
  File &file = *state->file;
  std::vector<const Node *> users = findUsers(file, SmallVector<StringRef>(names));
  llvm::erase_if(users, [&](const Node *user) { return fresh.contains(user); });

  File before = file;
  Program::Mark mark = program->mark();
  size_t errorsBefore = program->errors.size();
  SmallVector<const Node *> copies;
  for (const Node *user : users) {
    if (user->is(Kind::Class))
      file.classes.erase(user->text);
    else
      llvm::erase(file.functions[user->text], user);
    copies.push_back(&state->copies.emplace_back(*user));
    program->declare(file, {.kind = Kind::List, .count = 1, .children = copies.back()});
  }
  program->finish();
  if (program->errors.size() > errorsBefore) {
    program->errors[errorsBefore].note("what uses " +
                                       llvm::join(llvm::map_to_vector(names, quote), " or ") +
                                       " keeps the earlier definition until you redefine it");
    file = before;
    program->forgetSince(mark);
    return;
  }
  // Function values that were made earlier follow too, where their type is still the same.
  for (auto [user, copy] : llvm::zip(users, copies))
    if (user->is(Kind::Method))
      program->redirect(*user, {copy, &file, nullptr});
}

std::vector<mlir::StringAttr>
Frontend::settleVariables(llvm::function_ref<bool(mlir::StringAttr)> isInitialized) {
  std::vector<mlir::StringAttr> gone;
  for (const auto &[name, previous] : state->before.variables) {
    auto current = state->variables.find(name);
    if (current == state->variables.end() || (previous && previous->home == current->second.home))
      continue;
    bool initialized = isInitialized(current->second.home);
    if (initialized && previous)
      gone.push_back(previous->home);
    else if (!initialized && previous)
      current->second = *previous;
    else if (!initialized)
      state->variables.erase(current);
  }
  return gone;
}

Type Frontend::typeOf(const Node &expression) {
  state->remember(expression, program->mark());
  ir::FuncOp scratch = program->addProcedure("type", scriptName, program->locate(expression));
  Body body(*program, {state->file}, scratch);
  Type type = body.emitForType(expression, state->variables);
  program->finish();
  return type;
}

std::vector<std::string> Frontend::completions(ArrayRef<StringRef> path) {
  if (path.empty()) {
    std::vector<std::string> names = program->visibleNames(*state->file, true);
    names.insert(names.end(), state->variables.keys().begin(), state->variables.keys().end());
    return names;
  }
  Type type = state->variables.lookup(path.front()).type;
  if (ClassDecl *decl = type ? nullptr : program->findClass(*state->file, path.front()))
    type = program->rawClass(*decl).type;
  for (StringRef step : path.drop_front()) {
    Class *owner = program->classOf(std::exchange(type, Type()));
    if (!owner)
      return {};
    if (ClassDecl *inner =
            program->core.classes.lookup(std::string(owner->node().text) + "$" + step.str()))
      type = program->rawClass(*inner).type;
    for (const Field &field :
         llvm::concat<Field>(program->resolve(*owner).fields, owner->staticFields))
      if (StringRef(field.node->text) == step)
        type = field.type;
  }
  if (llvm::isa_and_present<ir::ArrayType>(type))
    return {"count"};
  if (Class *library = program->libraryClassOf(type))
    return program->memberNames(*library);
  Class *owner = program->classOf(type);
  return owner ? program->memberNames(*owner) : std::vector<std::string>();
}

} // namespace oblea
