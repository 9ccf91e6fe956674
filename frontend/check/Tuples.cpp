// Tuples. Each is an instance of a generic class that has a field for each item.
#include "frontend/check/Body.h"

namespace oblea::check {

ClassDecl &Program::tupleDecl(size_t count) {
  ClassDecl *&decl = tupleDecls[count];
  if (decl)
    return *decl;
  const char *file = coreClass("GradResult").node().file;
  auto make = [&](Kind kind, const std::string &text, std::vector<Node> parts, uint16_t flags = 0) {
    auto size = static_cast<uint32_t>(parts.size());
    return Node{kind,
                flags,
                size,
                madeUp.nodes.emplace_back(std::move(parts)).data(),
                madeUp.texts.emplace_back(text),
                file};
  };
  Node none = make(Kind::List, "", {});
  std::vector<Node> params;
  std::vector<Node> fields;
  for (size_t item = 0; item < count; ++item) {
    std::string number = std::to_string(item);
    params.push_back(make(Kind::TypeParam, "T" + number, {Node(), Node()}));
    fields.push_back(make(Kind::Field, number,
                          {none, make(Kind::NamedType, "T" + number, {}), Node()}, ast::Final));
  }
  Node whole = make(Kind::Class, "$Tuple",
                    {none, make(Kind::List, "", params), none, none, make(Kind::List, "", fields)},
                    ast::Final);
  return *(decl = &classDecls.emplace_back(ClassDecl{
               .node = make(Kind::List, "", {whole}).begin(), .file = &core, .isTuple = true}));
}

Type Program::tupleOf(ArrayRef<Type> items, const Node &at) {
  if (llvm::is_contained(items, Type()))
    return {};
  Class *tuple = instantiateClass(tupleDecl(items.size()), items, {&core}, at);
  return tuple ? tuple->type : Type();
}

SmallVector<Type> Program::itemsOfTuple(Type type) const {
  Class *of = classOf(type);
  if (!of || !of->decl->isTuple)
    return {};
  return llvm::to_vector(llvm::make_second_range(of->scope.bindings));
}

bool Program::isGradResult(Type type) const {
  Class *of = classOf(type);
  return of && of->decl == core.classes.lookup("GradResult");
}

Value Body::buildTuple(Operand tuple, Type type) {
  SmallVector<Value> items;
  for (auto [part, wanted] : llvm::zip(tuple.parts, program.itemsOfTuple(type)))
    items.push_back(convert(std::move(part), wanted));
  if (llvm::is_contained(items, Value()))
    return {};
  return emit<ir::NewOp>(*tuple.node, type,
                         program.realize(*program.classOf(type)).type.getSymbol().strref(), items);
}

std::vector<Operand> Body::takeApart(const Node &pattern, Operand whole) {
  if (whole.form == Operand::Tuple && whole.parts.size() == pattern.size())
    return std::move(whole.parts);
  std::vector<Operand> items(pattern.size());
  const Node *at = whole.node;
  Value value = force(std::move(whole));
  Class *of = value ? program.classOf(value.getType()) : nullptr;
  if (value && (!of || !(of->decl->isTuple || program.isGradResult(of->type))))
    typeError(*at, "only a tuple or a GradResult unpacks, not " + ir::spell(value.getType()));
  else if (value && program.resolve(*of).fields.size() != pattern.size())
    typeError(pattern, ir::spell(of->type) + " has " + counted(of->fields.size(), "item") +
                           ", not " + Twine(pattern.size()));
  else if (value)
    for (auto [index, field] : llvm::enumerate(of->fields))
      items[index] = Operand::of(*at, emit<ir::GetOp>(pattern, field.type, value, index));
  return items;
}

void Body::unpack(const Node &pattern, Operand whole) {
  for (auto [part, item] : llvm::zip(pattern, takeApart(pattern, std::move(whole)))) {
    if (part.is(Kind::Tuple)) {
      unpack(part, std::move(item));
    } else if (!part.is(Kind::Name)) {
      error(ErrorCode::Syntax, part, "expected a new variable's name, or '_' to skip the item");
    } else if (Value value = force(std::move(item)); part.text != "_") {
      declare(part, part.text, value ? value.getType() : Type(), value, nullptr, false);
    }
  }
}

} // namespace oblea::check
