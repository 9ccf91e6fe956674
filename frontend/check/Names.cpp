// Variables, captures and fields.
#include "frontend/check/Advice.h"
#include "frontend/check/Body.h"

#include <numbers>

namespace oblea::check {
namespace {

/// Advice looks at every name in scope, which would make a file of many errors quadratic.
constexpr size_t mostAdvisedErrors = 100;

std::optional<double> mathConstant(StringRef name) {
  return llvm::StringSwitch<std::optional<double>>(name)
      .Case("PI", std::numbers::pi)
      .Case("E", std::numbers::e)
      .Case("INFINITY", std::numeric_limits<double>::infinity())
      .Case("NAN", std::numeric_limits<double>::quiet_NaN())
      .Default(std::nullopt);
}

} // namespace

Body::Block::Block(Body &body, const Node &node)
    : body(body), mark(body.declared.size()),
      outerRange(std::exchange(body.blockRange, node.range)) {
  ++body.blockDepth;
}

Body::Block::~Block() {
  while (body.declared.size() > mark)
    body.variables.erase(body.declared.pop_back_val());
  body.blockRange = outerRange;
  --body.blockDepth;
}

void Body::findAssignments(const Node &node) {
  if (node.is(Kind::Assign) || node.is(Kind::Step))
    ast::forEachName(node[0], [&](const Node &name) {
      auto &places = assignments[name.text];
      std::pair place(name.range.line, name.range.column);
      places.insert(llvm::upper_bound(places, place), place);
    });
  if (!node.is(Kind::Lambda))
    for (const Node &child : node)
      findAssignments(child);
}

/// Locals do not shadow each other, so an assignment to the name in its block is one to it.
bool Body::isReassigned(const Node &declaration) const {
  auto found = assignments.find(declaration.text);
  if (found == assignments.end())
    return false;
  const auto *next =
      llvm::lower_bound(found->second, std::pair(declaration.range.line, declaration.range.column));
  return next != found->second.end() && *next < std::pair(blockRange.endLine, blockRange.endColumn);
}

void Body::declare(const Node &at, StringRef name, Type type, Value initial, const Operand *origin,
                   bool isParameter) {
  Variable variable{.type = type, .isFinal = at.has(ast::Final) && initial};
  variable.declaration = StringRef(at.text) == name ? &at : nullptr;
  program.index.note(at, variable.declaration, type);
  bool changes = name != "this" && isReassigned(at);
  if (origin && !changes) {
    variable.known = origin->known;
    variable.exactClass = origin->exactClass;
  }
  if (session && blockDepth == 0) {
    if (type) {
      variable.home = program.addHome(name, type, at);
      Value home = staticsObject(variable.home, at);
      if (initial)
        emit<ir::SetOp>(at, home, 0, initial);
    }
    if (auto earlier = session->find(name); earlier != session->end())
      variable.hidden = std::make_shared<Variable>(earlier->second);
    (*session)[name] = variable;
    return;
  }
  // A local keeps its object alive to the end of its block, which takes a variable.
  if (initial && !changes && (isParameter || ir::isScalar(type))) {
    variable.value = initial;
  } else if (type) {
    variable.value = emit<ir::VarOp>(at, ir::VarType::get(&program.context, type));
    if (initial)
      emit<ir::WriteOp>(at, variable.value, initial);
  }
  if (variables.try_emplace(name, variable).second)
    declared.push_back(name);
  else
    error(ErrorCode::Name, at, quote(name) + " is already declared");
}

Value Body::capture(Value outer) {
  capturedValues.push_back(outer);
  return func.getBody()->insertArgument(capturedValues.size() - 1, outer.getType(), outer.getLoc());
}

const Variable *Body::findVariable(StringRef name, const Node &at) {
  for (llvm::StringMap<Variable> *table : {&variables, &captured, session})
    if (table && table->contains(name)) {
      const Variable &found = table->find(name)->second;
      program.index.note(at, found.declaration, found.type);
      return &found;
    }
  const Variable *outer = enclosing ? enclosing->findVariable(name, at) : nullptr;
  if (!outer)
    return nullptr;
  Variable copy{.type = outer->type,
                .known = outer->known,
                .exactClass = outer->exactClass,
                .isCapture = true,
                .declaration = outer->declaration};
  // Known code that captures nothing needs no capture of its own.
  if (copy.type && (!copy.known || copy.known.bound))
    copy.value = capture(enclosing->read(*outer, at).value);
  return &(captured[name] = copy);
}

Value Body::staticsObject(StringAttr symbol, const Node &at) {
  return emit<ir::StaticsOp>(at, ir::ObjectType::get(&program.context, symbol), symbol.strref());
}

Operand Body::read(const Variable &variable, const Node &at) {
  if (!variable.type)
    return {};
  Operand result{.form = variable.known ? Operand::Code : Operand::Typed,
                 .node = &at,
                 .value = variable.value,
                 .exactClass = variable.exactClass,
                 .known = variable.known};
  if (variable.known && !variable.known.bound)
    result.value = {};
  else if (variable.home)
    result.value = emit<ir::GetOp>(at, variable.type, staticsObject(variable.home, at), 0);
  else if (isa<ir::VarType>(variable.value.getType()))
    result.value = emit<ir::ReadOp>(at, variable.value);
  for (unsigned i = 0; i < variable.known.bound; ++i) {
    Type type = ir::signatureOf(program.symbols.lookup(variable.known.symbol)).getInput(i);
    result.captures.push_back(emit<ir::GetOp>(at, type, result.value, i));
  }
  return result;
}

Operand Body::self(const Node &at) {
  if (const Variable *variable = findVariable("this", at))
    return read(*variable, at);
  error(ErrorCode::Name, at,
        at.is(Kind::This) || at.is(Kind::Super)
            ? "there is no 'this' here"
            : quote(at.text) + " belongs to an instance, and there is no 'this' here");
  return {};
}

bool Body::mayAccess(const Node &member, const Class *owner, const Node &at) {
  if (!member.has(ast::Private) || !owner || (scope.owner && scope.owner->decl == owner->decl))
    return true;
  error(ErrorCode::Name, at, quote(member.text) + " is private to " + quote(owner->node().text));
  return false;
}

/// Null if there is no such field, and a place without a type after an error. An instance field is
/// that of `object` or, without one, of `this`.
std::optional<Body::Place> Body::findField(Class &owner, const Operand *object, const Node &node,
                                           bool writing) {
  auto isUsable = [&](const Field &field, bool mayInitialize) {
    if (!writing || !field.node->has(ast::Final) || mayInitialize)
      return mayAccess(*field.node, field.owner, node);
    typeError(node, "field " + quote(node.text) + " is final");
    return false;
  };
  for (auto [index, field] : llvm::enumerate(program.resolve(owner).fields)) {
    if (field.node->text != node.text)
      continue;
    program.index.note(node, field.node, field.type);
    if (object && object->form == Operand::TypeName) {
      typeError(node, "field " + quote(node.text) + " belongs to an instance");
      return Place();
    }
    Value holder = object ? object->value : self(node).value;
    bool usable = holder && isUsable(field, inConstructor && field.owner == scope.owner);
    return Place{.type = usable ? field.type : Type(), .object = holder, .field = index};
  }
  for (Class *ancestor : owner.ancestors) {
    Class &raw = program.resolve(program.rawClass(*ancestor->decl));
    for (auto [index, field] : llvm::enumerate(raw.staticFields)) {
      if (field.node->text != node.text)
        continue;
      program.index.note(node, field.node, field.type);
      // Also for a field that lives elsewhere, since this is what runs the initializers.
      Value statics = staticsObject(program.staticsOf(raw).getSymNameAttr(), node);
      return Place{.type = isUsable(field, false) ? field.type : Type(),
                   .object = field.home ? staticsObject(field.home, node) : statics,
                   .field = field.home ? 0 : index};
    }
  }
  return std::nullopt;
}

Operand Body::load(const Place &place, const Node &at) {
  if (!place.type)
    return {};
  if (place.variable)
    return read(*place.variable, at);
  if (place.index)
    return Operand::of(at, emit<ir::ItemOp>(at, place.object, place.index));
  return Operand::of(at, emit<ir::GetOp>(at, place.type, place.object, place.field));
}

void Body::store(const Place &place, Value value, const Node &at) {
  if (place.variable && place.variable->home)
    emit<ir::SetOp>(at, staticsObject(place.variable->home, at), 0, value);
  else if (place.variable)
    emit<ir::WriteOp>(at, place.variable->value, value);
  else if (place.index)
    emit<ir::SetItemOp>(at, place.object, place.index, value);
  else
    emit<ir::SetOp>(at, place.object, place.field, value);
}

Operand Body::name(const Node &node, bool isCalled) {
  if (const Variable *variable = findVariable(node.text, node))
    return read(*variable, node);
  if (auto field = scope.owner ? findField(*scope.owner, nullptr, node, false) : std::nullopt)
    return load(*field, node);
  if (Type type = node.text == "String" ? Type() : program.findSimpleType(scope, node.text))
    return {.form = Operand::TypeName,
            .node = &node,
            .exactClass = program.classOf(type),
            .namedType = type};
  if (ClassDecl *decl = program.findClass(scope, node))
    return {.form = Operand::TypeName, .node = &node, .exactClass = &program.rawClass(*decl)};
  SmallVector<Candidate> found =
      scope.owner ? program.findMethods(*scope.owner, node.text) : SmallVector<Candidate>();
  if (found.empty())
    found = program.findFunctions(*scope.file, node.text);
  if (!found.empty()) {
    program.index.note(node, found.front().node);
    Operand recipe{
        .form = Operand::Recipe, .node = &node, .candidates = {found.begin(), found.end()}};
    if (llvm::any_of(found, std::mem_fn(&Candidate::needsReceiver)) && findVariable("this", node))
      recipe.parts.push_back(self(node));
    return recipe;
  }

  if (scope.owner && scope.owner->incomplete)
    return {};
  if (program.findTransform(scope, node, node.text, Node()))
    return typeError(node,
                     quote(node.text) + " is a transform, and takes a function in parentheses");
  if (program.errors.size() >= mostAdvisedErrors) {
    error(ErrorCode::Name, node, "unknown name " + quote(node.text));
    return {};
  }
  std::vector<std::string> choices = program.visibleNames(*scope.file, true);
  for (Body *body = this; body; body = body->enclosing)
    for (llvm::StringMap<Variable> *table : {&body->variables, body->session})
      if (table)
        for (StringRef known : table->keys())
          choices.push_back(known.str());
  if (scope.owner)
    llvm::append_range(choices, program.memberNames(*scope.owner));
  bool topLevel = func.getDisplay() != scriptName && !enclosing &&
                  llvm::any_of(scope.file->script, [&](const Node *statement) {
                    return statement->is(Kind::Local) && statement->text == node.text;
                  });
  StringRef library;
  std::string advice = topLevel ? "" : adviceForName(node.text, session != nullptr);
  // The nearest spelling of a mathematical function is mostly another function.
  for (StringRef owner : {"Tensor", "Math"})
    if (advice.empty() && !topLevel && node.text.size() > 1 &&
        llvm::any_of(program.findMethods(program.coreClass(owner), node.text),
                     [](const Candidate &one) { return !one.node->has(ast::Private); }))
      library = owner;
  if (!library.empty() && isCalled)
    advice = adviceForFunction(library, node.text);
  if (!advice.empty())
    choices.clear();
  Diagnostic &diagnostic =
      program.unknownName(scope, node, "unknown name " + quote(node.text), choices);
  if (topLevel)
    diagnostic.note("a function cannot see top-level variables; pass it as an argument");
  else if (!advice.empty())
    diagnostic.note(advice);
  return {};
}

Operand Body::unknownMember(const Node &node, Class &owner, const Twine &of) {
  if (program.resolve(owner).incomplete)
    return {};
  std::string message = (of + " has no member " + quote(node.text)).str();
  std::string advice =
      owner.decl->file == &program.core ? adviceForMember(owner.node().text, node.text) : "";
  if (advice.empty())
    program.unknownName(scope, node, message, program.memberNames(owner));
  else
    error(ErrorCode::Name, node, message).note(advice);
  return {};
}

Operand Body::select(const Node &node) { return member(checkOrType(node[0]), node); }

Operand Body::member(Operand object, const Node &node) {
  if (object.form != Operand::TypeName)
    object = Operand::of(node[0], force(std::move(object)));
  if (object.failed())
    return {};
  Type type = object.value ? object.value.getType() : object.namedType;
  Class *owner = object.value ? program.classOf(type) : object.exactClass;
  program.index.noteReceiver(node, {object.value ? type : Type(), object.value ? nullptr : owner});
  if (owner && !object.value && owner->decl->file == &program.core) {
    if (auto constant = owner->node().text == "Math" ? mathConstant(node.text) : std::nullopt)
      return Operand::of(node, Number::real(*constant));
    if (ClassDecl *inner = program.core.classes.lookup(std::string(owner->node().text) + "$" +
                                                       std::string(node.text)))
      return {.form = Operand::TypeName, .node = &node, .exactClass = &program.rawClass(*inner)};
  }
  if (auto field = owner ? findField(*owner, &object, node, false) : std::nullopt)
    return load(*field, node);

  if (Class *library = object.value ? program.libraryClassOf(type) : nullptr)
    owner = library;
  if (object.value && ir::isScalar(type))
    owner = &program.coreClass("Math");
  if (owner && !program.findMethods(*owner, node.text).empty())
    return typeError(node, quote(node.text) + " is a method",
                     "call it with (), or refer to it with ::");
  if (owner)
    return unknownMember(node, *owner, ir::spell(type ? type : owner->type));
  Diagnostic &diagnostic =
      error(ErrorCode::Name, node, ir::spell(type) + " has no member " + quote(node.text));
  if (isa<ir::ArrayType>(type))
    diagnostic.note("an array's length is count()");
  return {};
}

std::optional<Body::Place> Body::place(const Node &node) {
  std::optional<Place> found;
  if (const Variable *variable = node.is(Kind::Name) ? findVariable(node.text, node) : nullptr) {
    if (variable->isCapture)
      typeError(node,
                "cannot assign to " + quote(node.text) + ", which the lambda captures by value");
    else if (variable->isFinal)
      typeError(node, quote(node.text) + " is final");
    else if (variable->type)
      found = Place{.type = variable->type, .variable = variable};
    return found;
  }
  Operand object;
  if (node.is(Kind::Select)) {
    object = checkOrType(node[0]);
    if (object.form != Operand::TypeName)
      object = Operand::of(node[0], force(std::move(object)));
    if (Class *owner = object.value ? program.classOf(object.value.getType()) : object.exactClass)
      found = findField(*owner, &object, node, true);
  } else if (node.is(Kind::Name) && scope.owner) {
    found = findField(*scope.owner, nullptr, node, true);
  }
  size_t reported = program.errors.size();
  if (!found && !(node.is(Kind::Select) ? member(object, node) : checkOrType(node)).failed())
    typeError(node, "this cannot be assigned to");
  else if (node.is(Kind::Name) && program.errors.size() > reported &&
           program.errors.back().code == ErrorCode::Name && adviceForName(node.text, false).empty())
    program.errors.back().note("a new variable is declared as in var " + std::string(node.text) +
                               " = ...");
  return found && found->type ? found : std::nullopt;
}

} // namespace oblea::check
