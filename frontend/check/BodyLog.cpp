#include "frontend/check/BodyLog.h"

#include "frontend/check/Body.h"
#include "llvm/ADT/SetVector.h"

namespace oblea::check {

void BodyLog::beginInput() {
  firstOfInput = entries.size();
  names.clear();
  warnings.clear();
}

void BodyLog::takeBackInput() { entries.resize(firstOfInput); }

void BodyLog::noteName(StringRef name) {
  if (sessionFile)
    names.push_back(name);
}

void BodyLog::add(ir::FuncOp func, BodySource source, size_t firstName) {
  if (source.scope.file != sessionFile)
    return;
  Entry &entry = entries.emplace_back(func.getSymNameAttr(), std::move(source));
  entry.names.insert_range(ArrayRef(names).drop_front(firstName));
}

void BodyLog::emit(ir::FuncOp func, BodySource source) {
  size_t firstName = names.size();
  const Node *cause = source.scope.origin                ? source.scope.origin
                      : source.scope.file == sessionFile ? source.at
                                                         : nullptr;
  if (!onlyFileAtFault || !cause || cause->file == *onlyFileAtFault) {
    Body body(program, source.scope, func);
    source.emit(body);
  } else if (std::optional<Diagnostic> error = emitOrFail(func, source)) {
    warn(source, std::move(*error));
  }
  add(func, std::move(source), firstName);
}

std::optional<Diagnostic> BodyLog::emitOrFail(ir::FuncOp func, const BodySource &source) {
  size_t firstLambda = entries.size();
  // Set aside, since an error that repeats one of them would not show.
  Diagnostics others = std::exchange(program.errors, {});
  Body body(program, source.scope, func);
  source.emit(body);
  Diagnostics own = std::exchange(program.errors, std::move(others));
  if (own.empty())
    return std::nullopt;
  std::string message = "this no longer fits what was redefined: " + own.front().message;
  auto makeFail = [&](ir::FuncOp failing) {
    failing.getBody()->clear();
    Body(program, source.scope, failing).emitFailure(own.front().site, message);
  };
  makeFail(func);
  for (; entries.size() > firstLambda; entries.pop_back())
    makeFail(program.symbols.lookup<ir::FuncOp>(entries.back().symbol));
  return own.front();
}

void BodyLog::warn(const BodySource &source, Diagnostic error) {
  if (source.warns)
    warnings.push_back(error.note("a call of this fails until it fits again, or you redefine it"));
}

void BodyLog::emitAgain(Entry &entry) {
  auto earlier = program.symbols.lookup<ir::FuncOp>(entry.symbol);
  BodySource source = entry.source;
  if (!source.isAtPrompt) {
    SmallVector<Type> types = {earlier.getType()};
    if (source.scope.owner)
      types.push_back(source.scope.owner->type);
    source.scope.earlierClasses = replacedClassesIn(types);
  }
  ir::FuncOp fresh = program.addFunc(entry.symbol.strref().split('#').first, earlier.getDisplay(),
                                     earlier.getType(), earlier.getLoc());
  fresh.setRole(earlier.getRole());
  size_t firstName = names.size();
  std::optional<Diagnostic> error = emitOrFail(fresh, source);
  entry.names.insert_range(ArrayRef(names).drop_front(firstName));
  // Objects of an earlier class keep their methods, even those that could not be written today.
  if (error && !source.scope.earlierClasses.empty())
    return;
  if (error)
    warn(source, std::move(*error));
  replace(entry.symbol, fresh);
}

void BodyLog::emitAgainIn(const Scope &scope, StringAttr symbol) {
  Entry &entry = *llvm::find_if(entries, [&](const Entry &any) { return any.symbol == symbol; });
  entry.source.scope = scope;
  emitAgain(entry);
}

bool BodyLog::emitUsersAgain(const llvm::StringSet<> &changed, const llvm::StringSet<> &broken) {
  bool any = false;
  for (size_t i = 0, count = entries.size(); i < count; ++i) {
    Entry &entry = entries[i];
    auto uses = [&](const llvm::StringSet<> &wanted) {
      return llvm::any_of(wanted.keys(),
                          [&](StringRef name) { return entry.names.contains(name); });
    };
    const BodySource &source = entry.source;
    if ((source.function && source.function->isReplaced) ||
        (source.scope.owner && source.scope.owner->decl->isBroken) ||
        !(uses(broken) || (i < firstOfInput && uses(changed))))
      continue;
    emitAgain(entry);
    any = true;
  }
  return any;
}

void BodyLog::replace(StringAttr symbol, ir::FuncOp successor) {
  mlir::SymbolTable &symbols = program.symbols;
  Operation *retired = symbols.lookup(symbol);
  symbols.remove(retired);
  symbols.remove(successor);
  mlir::SymbolTable::setSymbolName(retired, successor.getSymNameAttr());
  successor.setSymNameAttr(symbol);
  symbols.insert(retired);
  symbols.insert(successor);
}

SmallVector<ClassDecl *, 0> BodyLog::replacedClassesIn(ArrayRef<Type> types) const {
  SmallVector<ClassDecl *, 0> replaced;
  llvm::SetVector<Type> reached(types.begin(), types.end());
  for (size_t i = 0; i < reached.size(); ++i) {
    Type type = reached[i];
    if (auto array = dyn_cast_or_null<ir::ArrayType>(type)) {
      reached.insert(array.getItem());
    } else if (auto function = dyn_cast_or_null<FunctionType>(type)) {
      reached.insert_range(function.getInputs());
      reached.insert_range(function.getResults());
    } else if (Class *of = type ? program.classOf(type) : nullptr) {
      if (of->decl->file == sessionFile && sessionFile->classes.lookup(of->node().text) != of->decl)
        replaced.push_back(of->decl);
      for (Class *ancestor : of->ancestors)
        reached.insert(ancestor->type);
      for (const Field &field : of->fields)
        reached.insert(field.type);
      reached.insert_range(llvm::make_second_range(of->scope.bindings));
    }
  }
  return replaced;
}

} // namespace oblea::check
