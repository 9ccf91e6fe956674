// Instantiating functions, and the classes of function values.
#include "frontend/check/Body.h"

namespace oblea::check {

Scope Program::scopeOf(const Candidate &decl) const {
  return decl.owner ? decl.owner->scope : Scope{decl.file};
}

Function *Program::instantiate(const Candidate &decl) {
  Scope scope = scopeOf(decl);
  SmallVector<Type> params;
  for (const Node &param : decl.node->params()) {
    params.push_back(resolveType(scope, param[0]));
    if (param.has(ast::Variadic))
      error(scope, ErrorCode::Syntax, param, "there are no variadic parameters; pass an array");
  }
  return llvm::is_contained(params, Type()) ? nullptr
                                            : &instantiate(decl, {}, params, scope, *decl.node);
}

Function &Program::instantiate(const Candidate &decl, const Bindings &bindings,
                               ArrayRef<Type> params, const Scope &from, const Node &at) {
  InstanceKey key = {decl.node, decl.owner};
  for (Type type : llvm::concat<const Type>(llvm::make_second_range(bindings), params))
    key.push_back(type.getAsOpaquePointer());
  auto [entry, fresh] = functionInstances.try_emplace(key);
  // A session lives on with a declaration that has errors, so each use must report them anew.
  if (!fresh && (entry->second->type || !bodies.sessionFile))
    return *entry->second;
  Function &function =
      functions.emplace_back(Function{decl, scopeOf(decl), SmallVector<Type>(params)});
  entry->second = &function;

  const Node &node = *decl.node;
  Scope &scope = function.scope;
  scope.bindings.append(bindings);
  if (!bindings.empty() || decl.file->isLibrary) {
    scope.origin = rt::isLibraryFile(at.file) ? from.origin : &at;
    scope.depth = std::max(scope.depth, from.depth + 1);
  }
  std::string display = decl.owner ? ir::spell(decl.owner->type) : "";
  if (!node.has(ast::Constructor))
    display += (decl.owner ? "." : "") + std::string(node.text);
  std::string name = node.has(ast::Constructor) ? display + ".construct" : display;
  if (!bindings.empty())
    name += "<" +
            llvm::join(llvm::map_to_vector(llvm::make_second_range(bindings), ir::spell), ", ") +
            ">";
  if (scope.depth > deepestInstantiation || name.size() > longestTypeName ||
      functions.size() > mostInstantiations) {
    error(
        {from.file, nullptr, {}, from.origin}, ErrorCode::Limit, at,
        "generic instantiations nest too deeply; does this call itself with an ever larger type?");
    return function;
  }

  Type result =
      node.resultType() ? resolveType(scope, node.resultType(), true) : types.getNoneType();
  if (!result)
    return function;
  SmallVector<Type> inputs(params);
  if (decl.needsReceiver())
    inputs.insert(inputs.begin(), decl.owner->type);
  function.type = functionType(inputs, result);

  if (!node.body() && !node.findAnnotation("Builtin")) {
    if (!decl.needsReceiver() || !decl.owner->node().has(ast::Abstract) || node.has(ast::Private))
      error(scope, ErrorCode::Syntax, node, quote(node.text) + " needs a body");
    else if (!node.annotations().empty() && !node.findAnnotation("Override"))
      error(scope, ErrorCode::Type, node.annotations()[0],
            "a method without a body cannot be transformed");
    return function;
  }
  function.body = addFunc(name, display, function.type, locate(node));
  if (node.has(ast::Constructor))
    function.body.setRole(ir::FunctionRole::Constructor);
  function.body.setNotAlone(node.findAnnotation("NotFusibleAlone"));
  function.body.setKeepsLoops(node.findAnnotation("KeepsLoops"));
  function.body.setBoundsMemory(node.findAnnotation("BoundsMemory"));
  applyAnnotations(function);
  pending.emplace_back([this, &function] {
    bodies.emit(function.body, {.scope = function.scope,
                                .at = function.decl.node,
                                .emit = [&function](Body &body) { body.emitFunction(function); },
                                .function = &function,
                                .warns = function.scope.bindings.empty()});
  });
  return function;
}

StringAttr Program::ruleFor(const Scope &scope, const Node &annotation, Known target) {
  FunctionType visible = typeOf(target);
  auto floats = llvm::filter_to_vector(visible.getInputs(), [](Type type) {
    auto tensor = dyn_cast<ir::HandleType>(type);
    return isFloat(tensor ? tensor.getElement() : type);
  });
  StringRef problem;
  if (annotation.size() != 2 || !annotation[1])
    problem = "@Pullback takes the name of its rule, as in @Pullback(rule)";
  else if (floats.empty() || visible.getNumResults() == 0)
    problem = "@Pullback needs a function with a result, and a parameter that is a float or a "
              "tensor of floats";
  if (!problem.empty()) {
    error(scope, ErrorCode::Type, annotation, problem);
    return {};
  }
  SmallVector<Type> inputs(ir::signatureOf(symbols.lookup(target.symbol)).getInputs());
  inputs.append(2, visible.getResult(0));
  Type result = floats.size() == 1 ? floats[0] : tupleOf(floats, annotation);
  if (!result)
    return {};
  ir::FuncOp rule = addFunc(target.symbol.strref() + ".rule", "@Pullback",
                            functionType(inputs, result), locate(annotation));
  pending.emplace_back([this, rule, scope, &annotation, bound = target.bound] {
    bodies.emit(rule, {.scope = scope, .at = &annotation, .emit = [&annotation, bound](Body &body) {
                         body.emitRule(annotation, bound);
                       }});
  });
  return rule.getSymNameAttr();
}

void Program::applyAnnotations(Function &function) {
  Known current{function.body.getSymNameAttr(), function.decl.needsReceiver()};
  for (const Node &annotation : llvm::reverse(function.decl.node->annotations())) {
    auto request = transformOf(function.scope, annotation);
    if (current && request && request->kind == ir::TransformKind::Pullback) {
      request->rule = ruleFor(function.scope, annotation, current);
      current = request->rule ? current : Known();
    }
    if (annotation.text == "Op" && function.decl.file->isLibrary)
      request = {ir::TransformKind::Eager, -1, &annotation};
    // Autocast needs a policy, and so is no annotation.
    if (request && current && request->kind != ir::TransformKind::Autocast) {
      request->annotates = function.decl.node->text;
      current = applyTransform(function.scope, *request, current);
    }
  }
  function.symbol = current.symbol;
  function.type = current ? ir::signatureOf(symbols.lookup(current.symbol)) : FunctionType();
}

FunctionType Program::typeOf(Known function) {
  FunctionType full = ir::signatureOf(symbols.lookup(function.symbol));
  return types.getFunctionType(full.getInputs().drop_front(function.bound), full.getResults());
}

/// Ends `func` with a call of `target`. It has no location, which keeps it out of stack traces.
static void emitForwardingCall(ir::FuncOp func, StringAttr target, mlir::ValueRange arguments) {
  auto builder = mlir::OpBuilder::atBlockEnd(func.getBody());
  auto call = ir::CallOp::create(builder, func.getLoc(), func.getType().getResults(),
                                 target.strref(), arguments);
  ir::ReturnOp::create(builder, func.getLoc(), call.getResult());
}

StringAttr Program::closureClass(Known function) {
  StringAttr &symbol = closureClasses[{function.symbol, function.bound}];
  if (symbol)
    return symbol;
  FunctionType type = typeOf(function);
  ArrayRef<Type> captures =
      ir::signatureOf(symbols.lookup(function.symbol)).getInputs().take_front(function.bound);
  SmallVector<Type> inputs(type.getInputs());
  inputs.insert(inputs.begin(), type);
  Location nowhere = types.getUnknownLoc();
  ir::FuncOp apply = addFunc(function.symbol.strref() + ".apply", "",
                             types.getFunctionType(inputs, type.getResults()), nowhere);

  auto builder = mlir::OpBuilder::atBlockEnd(apply.getBody());
  SmallVector<Value> arguments;
  SmallVector<std::pair<StringRef, Type>> fields;
  for (auto [index, capture] : llvm::enumerate(captures)) {
    arguments.push_back(
        ir::GetOp::create(builder, nowhere, capture, apply.getBody()->getArgument(0), index));
    fields.emplace_back("capture", capture);
  }
  llvm::append_range(arguments, apply.getBody()->getArguments().drop_front());
  emitForwardingCall(apply, function.symbol, arguments);

  symbol = freshSymbol(function.symbol.strref() + ".closure");
  ir::ClassOp op = addClass(symbol, fields, nowhere);
  op.setClosure(true);
  op.setMethodsAttr(types.getDictionaryAttr(
      types.getNamedAttr(ir::applySelector, mlir::FlatSymbolRefAttr::get(apply.getSymNameAttr()))));
  return symbol;
}

void Program::redirect(const Node &replaced, const Node *successor, bool isCopy) {
  for (size_t i = 0, count = functions.size(); i < count; ++i) {
    Function &old = functions[i];
    if (old.decl.node != &replaced || !old.symbol)
      continue;
    if (isCopy && !old.isReplaced && !bodies.replacedClassesIn(old.params).empty()) {
      old.decl.node = successor;
      continue;
    }
    Function *fresh = nullptr;
    if (successor && successor->typeParams().size() == old.scope.bindings.size()) {
      Bindings bindings = old.scope.bindings;
      for (auto [binding, param] : llvm::zip(bindings, successor->typeParams()))
        binding.first = param.text;
      Candidate decl{successor, old.decl.file, nullptr};
      // Its errors have been reported, or concern an instance that may never be called again.
      Diagnostics others = std::exchange(errors, {});
      fresh = bindings.empty() ? instantiate(decl)
                               : &instantiate(decl, bindings, old.params, {decl.file}, *successor);
      errors = std::move(others);
    }
    bool fits = fresh && fresh->type == old.type;
    ir::FuncOp forward =
        addFunc("forward", fits ? "" : replaced.text, old.type, types.getUnknownLoc());
    if (fits) {
      emitForwardingCall(forward, fresh->symbol, forward.getBody()->getArguments());
    } else {
      StringRef fate = successor ? "redefined with another type" : "removed from its file";
      Body(*this, old.scope, forward)
          .emitFailure(replaced.site(), "this calls an earlier " + quote(replaced.text) +
                                            ", which has been " + fate.str());
      // A later definition may have its type again.
      old.decl.node = successor ? successor : old.decl.node;
    }
    old.isReplaced = true;
    bodies.replace(old.symbol, forward);
  }
}

void Program::forgetSince(Mark mark) {
  DenseSet<const void *> forgotten;
  for (size_t i = mark.functions; i < functions.size(); ++i)
    forgotten.insert(&functions[i]);
  for (size_t i = mark.classes; i < classes.size(); ++i)
    if (!classes[i].decl->file->isLibrary)
      forgotten.insert(&classes[i]);
  for (size_t i = mark.files; i < files.size(); ++i)
    if (!files[i].isLibrary)
      forgotten.insert(&files[i]);
  auto isForgotten = [&](const auto &entry) { return forgotten.contains(entry.second); };
  std::erase_if(functionInstances, isForgotten);
  std::erase_if(classInstances, isForgotten);
  for (auto &entry : loadedFiles)
    if (isForgotten(entry))
      entry.second = nullptr;
}

} // namespace oblea::check
