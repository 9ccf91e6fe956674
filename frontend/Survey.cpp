#include "frontend/Survey.h"

#include "frontend/Headings.h"
#include "frontend/check/Program.h"

namespace oblea {

using namespace check;

namespace {

using Place = Index::Place;

Place startOf(const Node &node) { return {node.range.line, node.range.column}; }
Place endOf(const Node &node) { return {node.range.endLine, node.range.endColumn}; }

Entity builtIn(Entity::Kind kind, StringRef name) {
  return {.kind = kind, .name = name.str(), .comment = helpForTransform(name).str()};
}

Entity describe(const Program &program, const Node &declaration, Type type = {},
                size_t leading = 0) {
  Entity entity{.name = std::string(declaration.text), .site = declaration.site()};
  if (!declaration.is(Kind::Class) && !declaration.is(Kind::Method) &&
      !declaration.is(Kind::Field)) {
    bool hasType = (declaration.is(Kind::Local) || declaration.is(Kind::Param)) && declaration[0] &&
                   declaration[0].text != "var";
    entity.kind = Entity::Variable;
    entity.heading = (hasType ? writtenType(declaration[0])
                      : type  ? ir::spell(type)
                              : "var") +
                     " " + entity.name;
    return entity;
  }
  entity.kind = declaration.is(Kind::Class)   ? Entity::Class
                : declaration.is(Kind::Field) ? Entity::Field
                                              : Entity::Function;
  entity.heading = headingOf(declaration, entity.name);
  entity.comment = program.commentOf(declaration);
  if (!declaration.is(Kind::Method))
    return entity;
  for (const Node &param : declaration.params())
    if (std::cmp_greater_equal(&param - declaration.params().begin(), leading))
      entity.parameters.emplace_back(param.text, writtenParameter(param));
  if (type && declaration.resultType() && ir::spell(type) != writtenType(declaration.resultType()))
    entity.result = ir::spell(type);
  return entity;
}

/// The first of float32 and int64 that each bound allows, or else the bound itself.
Bindings standInsFor(Program &program, const Scope &scope, const Node &declaration) {
  Bindings bindings;
  for (const Node &param : declaration.typeParams()) {
    Type chosen;
    for (Type type : {Type(program.types.getI64Type()), Type(program.types.getF32Type())})
      chosen = program.violatedBound(scope, param, type) ? chosen : type;
    bindings.emplace_back(param.text, chosen ? chosen : program.resolveType(scope, param[0]));
  }
  return llvm::is_contained(llvm::make_second_range(bindings), Type()) ? Bindings() : bindings;
}

void checkIfGeneric(Program &program, const Candidate &function) {
  Scope scope = program.scopeOf(function);
  Bindings bindings = standInsFor(program, scope, *function.node);
  if (bindings.empty())
    return;
  scope.bindings.append(bindings);
  auto params = llvm::map_to_vector(function.node->params(), [&](const Node &param) {
    return program.resolveType(scope, param[0]);
  });
  if (!llvm::is_contained(params, Type()))
    program.instantiate(function, bindings, params, scope, *function.node);
}

void checkGenericParts(Program &program, ClassDecl &decl) {
  Class *self = &program.rawClass(decl);
  if (!decl.node->typeParams().empty()) {
    auto types =
        llvm::to_vector(llvm::make_second_range(standInsFor(program, {decl.file}, *decl.node)));
    self = types.empty() ? nullptr : program.instantiateClass(decl, types, {decl.file}, *decl.node);
  }
  if (!self)
    return;
  program.realize(*self);
  for (const Node &member : decl.node->members())
    if (member.is(Kind::Method))
      checkIfGeneric(program, {&member, decl.file, member.has(ast::Static) ? decl.raw : self});
}

bool isInside(const Node &method, Place place) {
  return method.is(Kind::Method) && method.body() && startOf(method) <= place &&
         place <= endOf(method.body());
}

/// Adds those that are declared before the place, and whose scope has not ended by then.
void findVariables(const Node &node, Place place, std::vector<const Node *> &found) {
  bool hasScope = node.is(Kind::Block) || node.is(Kind::Loop) || node.is(Kind::Lambda);
  bool hasOwnName = node.is(Kind::ForEach) || node.is(Kind::Try);
  if ((hasScope && place >= endOf(node)) || (hasOwnName && place > endOf(node[2])))
    return;
  auto add = [&](const Node &name) {
    if (endOf(name) < place && name.text.find(' ') == std::string_view::npos)
      found.push_back(&name);
  };
  if (hasOwnName || node.is(Kind::Local) || node.is(Kind::Param))
    add(node);
  else if (node.is(Kind::Unpack))
    ast::forEachName(node[0], add);
  for (const Node &child : node)
    if (!child.is(Kind::Method) && !child.is(Kind::Class))
      findVariables(child, place, found);
}

/// The method around a place, and its class. Either may be null.
std::pair<const Node *, const Node *> surroundingsOf(const Node &root, Place place) {
  for (const Node &item : root) {
    if (isInside(item, place))
      return {&item, nullptr};
    if (item.is(Kind::Class))
      for (const Node &member : item.members())
        if (isInside(member, place))
          return {&member, &item};
  }
  return {};
}

/// One for each name. `inside` is the class whose private members show.
void addMembers(Program &program, Class &owner, const Node *inside, std::vector<Entity> &found,
                llvm::function_ref<bool(const Node &)> isWanted) {
  std::set<std::string_view> seen;
  for (Class *ancestor : program.resolve(owner).ancestors) {
    auto add = [&](const Node &member) {
      if ((!member.has(ast::Private) || &ancestor->node() == inside) && isWanted(member) &&
          seen.insert(member.text).second)
        found.push_back(describe(program, member));
    };
    for (const Node &member : ancestor->node().members())
      if (member.is(Kind::Field))
        add(member);
    for (const auto &overloads : ancestor->decl->methods)
      for (const Node *method : overloads.second)
        add(*method);
  }
}

} // namespace

Survey::Survey(Program &program, File &file, const Node &root)
    : program(program), file(file), root(root) {
  for (const Node &item : root)
    if (item.is(Kind::Method))
      checkIfGeneric(program, {&item, &file, nullptr});
    else if (ClassDecl *decl = file.classes.lookup(item.text); decl && decl->node == &item)
      checkGenericParts(program, *decl);
  program.finish();
}

std::vector<Entity> Survey::meaningsOf(const std::string &name, uint32_t line,
                                       uint32_t column) const {
  Place place(line, column);
  if (auto found = program.index.uses.find(place); found != program.index.uses.end()) {
    const Index::Use &use = found->second;
    std::vector<Entity> meanings = {describe(program, *use.declaration, use.type, use.leading)};
    for (const Candidate &other : use.overloads)
      if (other.node != use.declaration &&
          !(other.file->isLibrary && other.node->has(ast::Private)))
        meanings.push_back(describe(program, *other.node, {}, use.leading));
    return meanings;
  }
  for (const Node &item : root) {
    if ((item.is(Kind::Method) || item.is(Kind::Class)) && startOf(item) == place)
      return {describe(program, item)};
    if (item.is(Kind::Class))
      for (const Node &member : item.members())
        if (startOf(member) == place)
          return {describe(program, member)};
  }
  // A statement that did not parse was not checked, but its names may still be known.
  std::vector<Entity> visible = namesAt(line, column);
  auto found = llvm::find_if(visible, [&](const Entity &one) { return one.name == name; });
  if (found != visible.end() && !found->heading.empty())
    return {*found};
  return helpForTransform(name).empty() ? std::vector<Entity>()
                                        : std::vector{builtIn(Entity::Function, name)};
}

std::vector<Entity> Survey::membersAt(uint32_t line, uint32_t column) const {
  auto known = program.index.receivers.find({line, column});
  if (known == program.index.receivers.end())
    return {};
  auto [type, named] = known->second;
  if (llvm::isa_and_present<ir::ArrayType>(type))
    return {builtIn(Entity::Function, "count"), builtIn(Entity::Function, "equals")};
  const Node *inside = surroundingsOf(root, {line, column}).second;
  std::vector<Entity> found;
  if (named) {
    addMembers(program, *named, inside, found,
               [](const Node &member) { return member.has(ast::Static); });
    // The compiler itself provides a few more.
    for (const std::string &name : program.memberNames(*named))
      if (named->decl->file == &program.core && !named->decl->methods.contains(name) &&
          llvm::none_of(named->node().members(), [&](const Node &one) { return one.text == name; }))
        found.push_back(builtIn(Entity::Field, name));
  } else if (Class *owner = program.classOf(type)) {
    addMembers(program, *owner, inside, found, [](const Node &) { return true; });
  } else if (type && (ir::isScalar(type) || program.libraryClassOf(type))) {
    // `t.f(x)` is `Tensor.f(t, x)`.
    Class &library = ir::isScalar(type) ? program.coreClass("Math") : *program.libraryClassOf(type);
    addMembers(program, library, inside, found, [&](const Node &member) {
      if (!member.is(Kind::Method) || member.params().empty())
        return false;
      std::string_view first = member.params()[0][0].text;
      return ir::isScalar(type) || first == library.node().text || first == "Operand";
    });
  }
  return found;
}

std::vector<Entity> Survey::namesAt(uint32_t line, uint32_t column) const {
  Place place(line, column);
  auto [method, owner] = surroundingsOf(root, place);
  std::vector<const Node *> variables;
  findVariables(method ? *method : root, place, variables);
  std::vector<Entity> found;
  for (const Node *variable : llvm::reverse(variables)) {
    auto use = program.index.uses.find(startOf(*variable));
    found.push_back(
        describe(program, *variable, use == program.index.uses.end() ? Type() : use->second.type));
  }
  if (ClassDecl *decl = owner ? file.classes.lookup(owner->text) : nullptr)
    addMembers(program, program.rawClass(*decl), owner, found, [](const Node &) { return true; });
  for (const std::string &name : program.visibleNames(file, true)) {
    SmallVector<Candidate> functions = program.findFunctions(file, name);
    if (ClassDecl *decl = program.findClass(file, name))
      found.push_back(describe(program, *decl->node));
    else if (!functions.empty())
      found.push_back(describe(program, *functions.front().node));
    else if (rt::findDType(name) || !helpForTransform(name).empty())
      found.push_back(builtIn(rt::findDType(name) ? Entity::Keyword : Entity::Function, name));
  }
  for (StringRef word :
       {"abstract",   "assert",  "break",      "catch",     "class", "continue", "do",
        "else",       "extends", "false",      "final",     "for",   "heap",     "if",
        "implements", "import",  "instanceof", "interface", "null",  "package",  "private",
        "public",     "return",  "static",     "super",     "this",  "true",     "try",
        "var",        "void",    "while"})
    found.push_back(builtIn(Entity::Keyword, word));
  std::set<std::string> seen;
  std::erase_if(found, [&](const Entity &one) { return !seen.insert(one.name).second; });
  return found;
}

std::vector<Entity> Survey::annotations() {
  std::vector<Entity> found = {builtIn(Entity::Keyword, "Frozen"),
                               builtIn(Entity::Keyword, "Override")};
  for (StringRef name : annotationsOfFunctions())
    found.push_back(builtIn(Entity::Keyword, name));
  return found;
}

} // namespace oblea
