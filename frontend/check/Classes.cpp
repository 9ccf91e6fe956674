// Classes and interfaces: instantiation, inheritance, fields and virtual methods.
#include "frontend/check/Body.h"

namespace oblea::check {

Class &Program::rawClass(ClassDecl &decl) {
  if (decl.raw)
    return *decl.raw;
  Class &raw = *(decl.raw = &classes.emplace_back(Class{&decl}));
  raw.scope = {decl.file, &raw};
  raw.type = ir::ObjectType::get(&context, freshSymbol(StringRef(decl.node->text)));
  classesByType[raw.type] = &raw;
  return raw;
}

Class *Program::libraryClassOf(Type type) {
  if (!llvm::isa_and_present<ir::HandleType, ir::StringType>(type))
    return nullptr;
  return &coreClass(isa<ir::HandleType>(type) ? "Tensor" : "String");
}

/// A bound with arguments may name the very class that is being made, so those are checked later.
bool Program::meetsBounds(const Scope &scope, const Node &params, bool withArguments,
                          const Scope &from, const Node &at) {
  for (auto [param, binding] : llvm::zip(params, scope.bindings)) {
    if (param[0].empty() == withArguments)
      continue;
    if (auto wanted = violatedBound(scope, param, binding.second)) {
      error(from, ErrorCode::Type, at,
            quote(param.text) + " must be " + *wanted + ", not " + ir::spell(binding.second));
      return false;
    }
  }
  return true;
}

Class *Program::instantiateClass(ClassDecl &decl, ArrayRef<Type> arguments, const Scope &from,
                                 const Node &at) {
  const Node &params = decl.node->typeParams();
  // Trailing parameters may have defaults, which see the parameters before them.
  if (arguments.size() < params.size() && params[arguments.size()][1]) {
    const Node &preset = params[arguments.size()][1];
    Scope scope{decl.file};
    for (auto [param, argument] : llvm::zip(params, arguments))
      scope.bindings.emplace_back(param.text, argument);
    if (!openDefaults.insert(&preset).second) {
      error(scope, ErrorCode::Type, preset, "this default type needs itself");
      return nullptr;
    }
    SmallVector<Type> longer(arguments);
    longer.push_back(resolveType(scope, preset));
    openDefaults.erase(&preset);
    return longer.back() ? instantiateClass(decl, longer, from, at) : nullptr;
  }
  if (arguments.size() != params.size()) {
    error(from, ErrorCode::Type, at,
          quote(decl.node->text) + " takes " + counted(params.size(), "type argument") + ", not " +
              Twine(arguments.size()));
    return nullptr;
  }
  if (params.empty())
    return &rawClass(decl);
  InstanceKey key = {&decl};
  for (Type argument : arguments)
    key.push_back(argument.getAsOpaquePointer());
  if (auto known = classInstances.find(key); known != classInstances.end())
    return known->second;

  Scope scope{
      decl.file, nullptr, {}, rt::isLibraryFile(at.file) ? from.origin : &at, from.depth + 1};
  for (auto [param, argument] : llvm::zip(params, arguments))
    scope.bindings.emplace_back(param.text, argument);
  if (!meetsBounds(scope, params, false, from, at))
    return nullptr;
  // A layer in float32 goes by the name that programs write for it.
  ArrayRef<Type> shown = arguments;
  while (decl.file->isLibrary && !decl.isTuple && !shown.empty() && params[shown.size() - 1][1] &&
         resolveType(scope, params[shown.size() - 1][1]) == shown.back())
    shown = shown.drop_back();
  std::string listed = llvm::join(llvm::map_to_vector(shown, ir::spell), ", ");
  std::string name = decl.isTuple
                         ? "(" + listed + ")"
                         : std::string(decl.node->text) + (shown.empty() ? "" : "<" + listed + ">");
  if (scope.depth > deepestInstantiation || name.size() > longestTypeName ||
      classes.size() > mostInstantiations) {
    error(
        {from.file, nullptr, {}, from.origin}, ErrorCode::Limit, at,
        "generic instantiations nest too deeply; does this type contain a larger copy of itself?");
    return nullptr;
  }
  Class &self = *(classInstances[key] = &classes.emplace_back(Class{&decl, scope}));
  self.scope.owner = &self;
  self.type = ir::ObjectType::get(&context, freshSymbol(name));
  classesByType[self.type] = &self;
  // Plans create instances too, so every class that a type names must exist.
  pending.emplace_back([this, &self, from, at] {
    if (!meetsBounds(self.scope, self.node().typeParams(), true, from, at))
      return;
    realize(self);
    if (!self.decl->file->isLibrary)
      checkMembers(self);
  });
  return &self;
}

void Program::inherit(Class &self, const Node &parentNode, bool implemented) {
  auto refuse = [&](const Twine &why) {
    self.incomplete = true;
    error(self.scope, ErrorCode::Type, parentNode, why);
  };
  Type type = resolveType(self.scope, parentNode);
  if (!type) {
    self.incomplete = true;
    return;
  }
  Class *parent = classOf(type);
  bool wantsInterface = implemented || self.node().has(ast::Interface);
  if (!parent || parent->node().has(ast::Interface) != wantsInterface)
    return refuse(ir::spell(type) +
                  (wantsInterface ? " is no interface" : " is no class that can be extended"));
  if (parent->state == Class::Resolving)
    return refuse(ir::spell(self.type) + " would inherit from itself");
  if (parent->node().has(ast::Final))
    return refuse(ir::spell(type) + " is final");
  if (!wantsInterface && self.base)
    return refuse("a class extends one class at most");
  self.incomplete = resolve(*parent).incomplete || self.incomplete;
  if (!wantsInterface) {
    self.base = parent;
    self.fields = parent->fields;
  }
  for (Class *ancestor : parent->ancestors)
    if (!self.inherits(ancestor))
      self.ancestors.push_back(ancestor);
}

Class &Program::resolve(Class &self) {
  if (self.state != Class::Named)
    return self;
  self.state = Class::Resolving;
  self.ancestors = {&self};
  bool isRaw = &self == self.decl->raw;
  bool hasInstances = !isRaw || self.node().typeParams().empty();
  if (hasInstances) {
    for (const Node &parent : self.node().extended())
      inherit(self, parent, false);
    for (const Node &parent : self.node().implemented())
      inherit(self, parent, true);
  }
  llvm::StringMap<const Node *> names;
  for (const Field &inherited : self.fields)
    names[inherited.node->text] = inherited.node;
  for (const Node &member : self.node().members()) {
    if (!member.is(Kind::Field))
      continue;
    if (auto [first, fresh] = names.try_emplace(member.text, &member); !fresh) {
      error(self.scope, ErrorCode::Name, member,
            "field " + quote(member.text) + " is already declared")
          .note("first declared", first->second->site());
      continue;
    }
    bool isStatic = member.has(ast::Static) || self.node().has(ast::Interface);
    if (isStatic ? isRaw : hasInstances)
      (isStatic ? self.staticFields : self.fields)
          .push_back({&member, resolveType(self.scope, member[1]), &self});
  }
  self.state = Class::Resolved;
  return self;
}

StringAttr Program::selectorOf(const Function &method) {
  return types.getStringAttr(std::string(method.decl.node->text) + "(" +
                             llvm::join(llvm::map_to_vector(method.params, ir::spell), ", ") + ")");
}

void Program::addVirtualMethod(Class &self, Function &method) {
  const Node &node = *method.decl.node;
  Function *&entry = self.methods[selectorOf(method)];
  bool own = method.decl.owner == &self;
  if (!entry && own && !self.incomplete && node.findAnnotation("Override"))
    error(self.scope, ErrorCode::Type, node, quote(node.text) + " overrides no method");
  if (entry && entry != &method && entry->type && method.type) {
    // An inherited method can implement an interface's, and then the interface's comes second.
    Function &specific = own ? method : *entry;
    Function &general = own ? *entry : method;
    Type have = resultOf(specific.type);
    Type wanted = resultOf(general.type);
    if (have != wanted && (!classOf(have) || distance(have, wanted) < 0))
      error(self.scope, ErrorCode::Type, own ? node : self.node(),
            quote(node.text) + " returns " + ir::spell(have) +
                ", but overrides a method that returns " + ir::spell(wanted));
    else if (!llvm::equal(specific.type.getInputs().drop_front(),
                          general.type.getInputs().drop_front()))
      error(self.scope, ErrorCode::Type, own ? node : self.node(),
            quote(node.text) + " must be vectorized like the method that it overrides");
    else if (own && general.decl.node->has(ast::Final))
      error(self.scope, ErrorCode::Type, node, quote(node.text) + " overrides a final method");
  }
  // An interface's body gives way to a class's, and to that of an interface which extends it.
  if (!entry || own || (!entry->decl.node->body() && node.body()) ||
      (entry->decl.owner->node().has(ast::Interface) && node.body() &&
       (method.decl.owner->inherits(entry->decl.owner) ||
        !method.decl.owner->node().has(ast::Interface))))
    entry = &method;
}

ir::ClassOp Program::addClass(StringAttr symbol, ArrayRef<std::pair<StringRef, Type>> fields,
                              Location location) {
  SmallVector<StringRef> names;
  SmallVector<Type> fieldTypes;
  for (auto [name, type] : fields) {
    names.push_back(name);
    fieldTypes.push_back(type ? type : types.getI1Type());
  }
  mlir::OpBuilder builder(&context);
  auto op =
      ir::ClassOp::create(builder, location, symbol.strref(), symbol.strref().split('#').first,
                          types.getStrArrayAttr(names), types.getTypeArrayAttr(fieldTypes),
                          SmallVector<bool>(fields.size()), types.getDictionaryAttr({}),
                          types.getArrayAttr({}), false, nullptr);
  symbols.insert(op);
  return op;
}

static SmallVector<std::pair<StringRef, Type>> namesAndTypes(ArrayRef<Field> fields) {
  return llvm::map_to_vector(fields, [](const Field &field) {
    return std::pair(StringRef(field.node->text), field.type);
  });
}

/// A body from one interface must not silently win over that from an unrelated one.
void Program::checkDefaultMethods(Class &self) {
  for (Class *ancestor : llvm::drop_begin(self.ancestors)) {
    for (auto [selector, method] : ancestor->methods) {
      Class *chosen = self.methods.lookup(selector)->decl.owner;
      if (method->decl.node->body() && chosen->node().has(ast::Interface) &&
          !chosen->inherits(method->decl.owner))
        error(self.scope, ErrorCode::Type, self.node(),
              ir::spell(self.type) + " inherits " + quote(selector) + " from both " +
                  ir::spell(chosen->type) + " and " + ir::spell(method->decl.owner->type))
            .note("override it");
    }
  }
}

Class &Program::realize(Class &self) {
  if (resolve(self).state != Class::Resolved)
    return self;
  self.state = Class::Realized;
  for (Class *ancestor : llvm::drop_begin(self.ancestors))
    for (auto [selector, method] : realize(*ancestor).methods)
      if (!self.methods.contains(selector) ||
          !self.methods[selector]->decl.owner->inherits(method->decl.owner))
        addVirtualMethod(self, *method);
  for (const Node &member : self.node().members()) {
    if (!member.is(Kind::Method) || member.flags & (ast::Static | ast::Constructor | ast::Private))
      continue;
    if (member.typeParams().empty()) {
      if (Function *method = instantiate({&member, self.decl->file, &self}))
        addVirtualMethod(self, *method);
    } else if (!member.body() ||
               llvm::any_of(findMethods(self, member.text), [&](const Candidate &other) {
                 return other.owner != &self &&
                        other.node->params().size() == member.params().size();
               })) {
      error(self.scope, ErrorCode::Type, member,
            "a generic method can neither be abstract nor override another")
          .note("make the class generic instead");
    }
  }

  checkDefaultMethods(self);

  SmallVector<mlir::NamedAttribute> methods;
  for (auto [selector, method] : self.methods) {
    if (method->symbol && method->decl.node->body())
      methods.emplace_back(selector, mlir::FlatSymbolRefAttr::get(method->symbol));
    else if (!method->decl.node->body() && !self.node().has(ast::Abstract) &&
             method->decl.owner != &self)
      error(self.scope, ErrorCode::Type, self.node(),
            ir::spell(self.type) + " does not implement " + quote(selector))
          .note("declared", method->decl.node->site());
  }
  self.op = addClass(self.type.getSymbol(), namesAndTypes(self.fields), locate(self.node()));
  self.op.setMethodsAttr(types.getDictionaryAttr(methods));
  self.op.setFrozen(llvm::map_to_vector(self.fields, [](const Field &field) {
    return field.node->findAnnotation("Frozen") != nullptr;
  }));
  auto supertypes = llvm::map_to_vector(
      self.ancestors, [](Class *ancestor) { return ancestor->type.getSymbol().strref(); });
  const Function *toString = self.methods.lookup(types.getStringAttr(toStringSelector));
  if (toString && toString->type && isa<ir::StringType>(resultOf(toString->type)))
    supertypes.push_back(toStringSelector);
  self.op.setSupertypesAttr(types.getStrArrayAttr(supertypes));
  return self;
}

ir::ClassOp Program::staticsOf(Class &self) {
  if (self.staticsOp)
    return self.staticsOp;
  std::string name = ir::spell(self.type);
  self.staticsOp = addClass(freshSymbol(name + ".statics"),
                            namesAndTypes(resolve(self).staticFields), locate(self.node()));
  ir::FuncOp initializer =
      addProcedure(name + ".initialize", "the static fields of " + name, locate(self.node()));
  initializer.setRole(ir::FunctionRole::Initializer);
  self.staticsOp.setInitializer(initializer.getSymName());
  pending.emplace_back([this, &self, initializer] {
    bodies.emit(initializer, {self.scope, &self.node(), &Body::emitStaticFields});
  });
  return self.staticsOp;
}

StringAttr Program::addHome(StringRef name, Type type, const Node &at) {
  return addClass(freshSymbol("variable." + name), {{name, type}}, locate(at)).getSymNameAttr();
}

/// Instantiates the members that nothing else would, so that their errors show.
void Program::checkMembers(Class &self) {
  bool isRaw = &self == self.decl->raw;
  bool hasInstances = !isRaw || self.node().typeParams().empty();
  for (const Node &member : self.node().members())
    if (member.is(Kind::Method) && member.typeParams().empty() &&
        (member.has(ast::Static) ? isRaw : hasInstances))
      instantiate({&member, self.decl->file, &self});
  if (hasInstances && self.decl->constructors.empty() && !self.node().has(ast::Interface))
    defaultConstructor(self);
}

void Program::checkModifiers(Class &self, const Node &member) {
  auto refuse = [&](const Twine &why) { error(self.scope, ErrorCode::Type, member, why); };
  if (member.has(ast::Constructor) && self.node().has(ast::Interface))
    refuse("an interface has no constructor");
  if (member.has(ast::Abstract) && member.body())
    refuse("an abstract method has no body");
  if (!(member.flags & (ast::Static | ast::Private)))
    return;
  for (const Candidate &other : findMethods(self, member.text))
    if (other.owner->decl != self.decl && other.needsReceiver() && !other.node->has(ast::Private) &&
        writtenSignature(*other.node) == writtenSignature(member))
      refuse(quote(member.text) + " cannot be " + (member.has(ast::Static) ? "static" : "private") +
             ", because it overrides a method");
}

void Program::checkClass(ClassDecl &decl) {
  Class &raw = resolve(rawClass(decl));
  checkAnnotations(raw.scope, *decl.node, {});
  checkTypeParams(raw.scope, *decl.node);
  SmallVector<StringRef> ofMethods(annotationsOfFunctions());
  ofMethods.push_back("Override");
  for (const Node &member : decl.node->members()) {
    if (member.is(Kind::Field))
      checkAnnotations(raw.scope, member, {"Frozen"});
    else if (member.has(ast::Constructor))
      checkAnnotations(raw.scope, member, {});
    else
      checkAnnotations(raw.scope, member, ofMethods);
    if (!member.is(Kind::Method))
      continue;
    checkModifiers(raw, member);
    checkTypeParams(raw.scope, member);
    ArrayRef<const Node *> overloads =
        member.has(ast::Constructor) ? ArrayRef(decl.constructors) : decl.methods[member.text];
    checkOverloads(raw.scope, {overloads.begin(), llvm::find(overloads, &member) + 1});
  }
  if (decl.node->typeParams().empty())
    realize(raw);
  if (!raw.staticFields.empty())
    staticsOf(raw);
  checkMembers(raw);
}

StringAttr Program::defaultConstructor(Class &self) {
  if (self.defaultConstructor)
    return self.defaultConstructor;
  std::string name = ir::spell(self.type);
  ir::FuncOp func =
      addFunc(name + ".construct", name, types.getFunctionType(self.type, {}), locate(self.node()));
  func.setRole(ir::FunctionRole::Constructor);
  pending.emplace_back([this, &self, func] {
    bodies.emit(func, {.scope = self.scope,
                       .at = &self.node(),
                       .emit = &Body::emitDefaultConstructor,
                       .warns = self.scope.bindings.empty()});
  });
  return self.defaultConstructor = func.getSymNameAttr();
}

SmallVector<Candidate> Program::findMethods(Class &self, StringRef name) {
  SmallVector<Candidate> found;
  for (Class *ancestor : resolve(self).ancestors)
    for (const Node *node : ancestor->decl->methods.lookup(name))
      found.push_back({node, ancestor->decl->file,
                       node->has(ast::Static) ? &rawClass(*ancestor->decl) : ancestor});
  return found;
}

std::vector<std::string> Program::memberNames(Class &self) {
  std::vector<std::string> names;
  for (Class *ancestor : resolve(self).ancestors) {
    for (const auto &[name, overloads] : ancestor->decl->methods)
      if (!overloads.front()->has(ast::Private))
        names.push_back(name.str());
    for (const Node &member : ancestor->node().members())
      if (member.is(Kind::Field))
        names.emplace_back(member.text);
  }
  if (self.decl->file == &core && self.node().text == "System")
    names.insert(names.end(), {"stdout", "stderr"});
  if (self.decl->file == &core && self.node().text == "Math")
    names.insert(names.end(), {"PI", "E", "INFINITY", "NAN"});
  return names;
}

} // namespace oblea::check
