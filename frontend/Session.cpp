// Interactive sessions: inputs that build on each other, and their variables.
#include "frontend/FrontendState.h"

namespace oblea {

using namespace check;

namespace {

void forEachWrittenName(const Node &node, llvm::function_ref<void(StringRef)> use) {
  if (node.is(Kind::Local))
    use(node.text);
  else if (node.is(Kind::Assign) || node.is(Kind::Step) || node.is(Kind::Unpack))
    ast::forEachName(node[0], [&](const Node &name) { use(name.text); });
  for (const Node &child : node)
    forEachWrittenName(child, use);
}

} // namespace

void Frontend::State::beginInput(Program &program, const Node &root) {
  redefinition.emplace(program, *file, root, copies);
  earlierVariables.clear();
  auto remember = [&](StringRef name) {
    earlierVariables[name] =
        variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  remember(lastValueName);
  forEachWrittenName(root, remember);
}

mlir::StringAttr Frontend::addInput(const Node &root, const InputContext &context) {
  File &file = *state->file;
  size_t first = file.script.size();
  state->beginInput(*program, root);
  state->redefinition->declare(context);
  if (file.script.size() == first || program->importFailed)
    return nullptr;
  ir::FuncOp script = program->addProcedure("input", scriptName, program->locate(root));
  Body(*program, {&file}, script)
      .emitScript(ArrayRef(file.script).drop_front(first), &state->variables);
  program->finish();
  return script.getSymNameAttr();
}

void Frontend::rejectInput() {
  state->redefinition->takeBack();
  for (const auto &[name, variable] : state->earlierVariables)
    if (variable)
      state->variables[name] = *variable;
    else
      state->variables.erase(name);
}

bool Frontend::acceptInput() { return state->redefinition->commit(); }

std::vector<mlir::StringAttr>
Frontend::settleVariables(llvm::function_ref<bool(mlir::StringAttr)> isInitialized) {
  std::vector<mlir::StringAttr> gone;
  for (StringRef name : llvm::make_first_range(state->earlierVariables)) {
    auto current = state->variables.find(name);
    if (current == state->variables.end())
      continue;
    // The input may have declared the name several times. The last one that ran stays.
    std::optional<Variable> kept;
    for (const Variable *variable = &current->second; variable; variable = variable->hidden.get())
      if (kept)
        gone.push_back(variable->home);
      else if (isInitialized(variable->home))
        kept = *variable;
    if (kept) {
      kept->hidden = nullptr;
      current->second = *kept;
    } else {
      state->variables.erase(current);
    }
  }
  return gone;
}

Type Frontend::typeOf(const Node &expression) {
  state->beginInput(*program, expression);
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
    return {"count", "equals"};
  if (Class *library = program->libraryClassOf(type))
    return program->memberNames(*library);
  Class *owner = program->classOf(type);
  return owner ? program->memberNames(*owner) : std::vector<std::string>();
}

} // namespace oblea
