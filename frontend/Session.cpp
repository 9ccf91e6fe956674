// Interactive sessions: inputs that build on each other, and redefine what came before.
#include "frontend/FrontendState.h"

namespace oblea {

using namespace check;

namespace {

bool mentions(const Node &node, StringRef name) {
  if ((node.is(Kind::Name) || node.is(Kind::NamedType)) && StringRef(node.text) == name)
    return true;
  return llvm::any_of(node, [&](const Node &child) { return mentions(child, name); });
}

} // namespace

Frontend::Input Frontend::addInput(const Node &root) {
  File &file = *state->file;
  state->before = {file, state->variables, program->mark()};
  // Only so that errors can say which names are top-level variables.
  llvm::erase_if(file.script, [](const Node *statement) { return !statement->is(Kind::Local); });
  size_t first = file.script.size();
  program->importFailed = false;
  program->declare(file, root, true);
  program->finish();
  Input input;
  for (const Node &item : root)
    input.redefines = input.redefines ||
                      (item.is(Kind::Method) && state->before.file.functions.contains(item.text));
  if (file.script.size() == first || program->importFailed)
    return input;
  ir::FuncOp script = program->addFunc(
      "input", "the script", program->types.getFunctionType({}, {}), program->locate(root));
  Body(*program, {&file}, script)
      .emitScript(ArrayRef(file.script).drop_front(first), &state->variables);
  program->finish();
  input.function = script.getSymNameAttr();
  return input;
}

void Frontend::rejectInput() {
  *state->file = state->before.file;
  state->variables = state->before.variables;
  program->forgetSince(state->before.mark);
}

void Frontend::acceptInput() {
  File &file = *state->file;
  File before = state->before.file;
  for (const auto &[name, overloads] : before.functions)
    for (const Node *old : overloads)
      for (const Node *successor : file.functions[name])
        if (successor != old && writtenSignature(*successor) == writtenSignature(*old))
          program->redirect(*old, {successor, &file, nullptr});
  for (const auto &[name, decl] : before.classes)
    if (file.classes.lookup(name) != decl)
      redeclareUsersOf(name);
}

/// Checks again, against the new class, whatever names it. What no longer fits stays as it was.
void Frontend::redeclareUsersOf(StringRef className) {
  File &file = *state->file;
  const Node *fresh = file.classes[className]->node;
  llvm::SetVector<const Node *> users;
  SmallVector<StringRef> changed = {className};
  auto consider = [&](const Node *declaration, StringRef name) {
    if (StringRef(declaration->file) != fresh->file && mentions(*declaration, name) &&
        users.insert(declaration))
      changed.push_back(declaration->text);
  };
  while (!changed.empty()) {
    StringRef name = changed.pop_back_val();
    for (const auto &entry : file.classes)
      if (entry.second->file == &file)
        consider(entry.second->node, name);
    for (const auto &entry : file.functions)
      for (const Node *function : entry.second)
        consider(function, name);
  }

  File before = file;
  Program::Mark mark = program->mark();
  size_t errorsBefore = program->errors.size();
  for (const Node *user : users) {
    if (user->is(Kind::Class))
      file.classes.erase(user->text);
    else
      llvm::erase(file.functions[user->text], user);
    program->declare(
        file, {.kind = Kind::List, .count = 1, .children = &state->copies.emplace_back(*user)});
  }
  program->finish();
  if (program->errors.size() == errorsBefore)
    return;
  program->errors[errorsBefore].note("what uses " + quote(className) +
                                     " keeps the earlier class until you redefine it");
  file = before;
  program->forgetSince(mark);
}

std::vector<mlir::StringAttr>
Frontend::settleVariables(llvm::function_ref<bool(mlir::StringAttr)> isInitialized) {
  std::vector<mlir::StringAttr> gone;
  for (auto &entry : llvm::make_early_inc_range(state->variables)) {
    Variable previous = state->before.variables.lookup(entry.first());
    if (entry.second.home == previous.home)
      continue;
    bool initialized = isInitialized(entry.second.home);
    if (initialized && previous.home)
      gone.push_back(previous.home);
    else if (!initialized && previous.home)
      entry.second = previous;
    else if (!initialized)
      state->variables.erase(entry.first());
  }
  return gone;
}

Type Frontend::typeOf(const Node &expression) {
  state->before = {*state->file, state->variables, program->mark()};
  ir::FuncOp scratch = program->addFunc(
      "type", "the script", program->types.getFunctionType({}, {}), program->locate(expression));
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
  if (llvm::isa_and_present<ir::HandleType, ir::StringType>(type))
    return program->memberNames(
        program->coreClass(isa<ir::HandleType>(type) ? "Tensor" : "String"));
  Class *owner = program->classOf(type);
  return owner ? program->memberNames(*owner) : std::vector<std::string>();
}

} // namespace oblea
