// The syntax trees of declarations, types and statements.
#include "frontend/syntax/TreeBuilder.h"

namespace oblea::ast {

Range rangeOf(antlr4::Token *token) {
  auto line = static_cast<uint32_t>(token->getLine());
  auto column = static_cast<uint32_t>(token->getCharPositionInLine() + 1);
  auto length = static_cast<uint32_t>(token->getStopIndex() + 1 - token->getStartIndex());
  return {line, column, line, column + length};
}

std::unique_ptr<Tree> TreeBuilder::build(P::ProgramContext &program) {
  std::vector<Node> items;
  if (auto *package = program.packageDecl())
    items.push_back(
        make(Kind::Package, span(package->dottedName()), package->dottedName()->getText()));
  for (P::ItemContext *item : program.item()) {
    if (auto *import = item->importDecl())
      items.push_back(make(Kind::Import, span(import->dottedName()),
                           import->dottedName()->getText(), {}, import->all ? Wildcard : 0));
    else if (item->classDecl())
      items.push_back(classDecl(item->classDecl()));
    else
      items.push_back(item->method() ? method(item->method()) : statement(item->statement()));
  }
  tree->root = make(Kind::List, {1, 1, 1, 1}, "", std::move(items));
  return std::move(tree);
}

// Declarations

std::pair<Node, unsigned> TreeBuilder::modifiers(const std::vector<P::ModifierContext *> &written) {
  std::vector<Node> annotations;
  unsigned flags = 0;
  for (P::ModifierContext *modifier : written) {
    if (auto *mark = modifier->annotation()) {
      std::vector<Node> parts = each(mark->expression(), &TreeBuilder::expression);
      parts.resize(std::max<size_t>(parts.size(), 1));
      parts.insert(parts.begin(), typeArgs(mark->typeArgs()));
      annotations.push_back(
          make(Kind::Annotation, span(mark), mark->Name()->getText(), std::move(parts)));
    }
    std::string word = modifier->start->getText();
    flags |= word == "static"     ? Static
             : word == "final"    ? Final
             : word == "private"  ? Private
             : word == "abstract" ? Abstract
                                  : 0;
  }
  return {list(std::move(annotations)), flags};
}

Node TreeBuilder::classDecl(P::ClassDeclContext *rule) {
  auto [annotations, flags] = modifiers(rule->modifier());
  std::vector<Node> members;
  for (P::MemberContext *member : rule->member()) {
    if (member->method()) {
      members.push_back(method(member->method()));
    } else if (auto *constructor = member->constructor()) {
      auto [marks, own] = modifiers(constructor->modifier());
      if (constructor->Name()->getText() != rule->Name()->getText())
        error(span(constructor->Name()),
              "a method needs a result type, and a constructor its class's name");
      members.push_back(
          named(Kind::Method, constructor->Name(),
                {marks, list(), Node(), params(constructor->params()), block(constructor->block())},
                own | Constructor));
    } else {
      auto [marks, own] = modifiers(member->field()->modifier());
      for (P::DeclaratorContext *field : member->field()->declarator())
        members.push_back(
            named(Kind::Field, field->Name(),
                  {marks, type(member->field()->type()), initializer(field->initializer())}, own));
    }
  }
  return named(Kind::Class, rule->Name(),
               {annotations, typeParams(rule->typeParams()),
                list(each(rule->extended, &TreeBuilder::type)),
                list(each(rule->implemented, &TreeBuilder::type)), list(std::move(members))},
               flags | (rule->keyword->getText() == "interface" ? Interface | Abstract : 0));
}

Node TreeBuilder::method(P::MethodContext *rule) {
  auto [annotations, flags] = modifiers(rule->modifier());
  return named(Kind::Method, rule->Name(),
               {annotations, typeParams(rule->typeParams()), type(rule->type()),
                params(rule->params()), rule->block() ? block(rule->block()) : Node()},
               flags);
}

Node TreeBuilder::typeParams(P::TypeParamsContext *rule) {
  return list(rule ? each(rule->typeParam(), &TreeBuilder::typeParam) : std::vector<Node>());
}

Node TreeBuilder::typeParam(P::TypeParamContext *rule) {
  return named(Kind::TypeParam, rule->Name(), {type(rule->bound), type(rule->preset)});
}

Node TreeBuilder::params(P::ParamsContext *rule) {
  return list(each(rule->param(), &TreeBuilder::param));
}

Node TreeBuilder::param(P::ParamContext *rule) {
  return named(Kind::Param, rule->Name(), {type(rule->type()), expression(rule->expression())},
               (rule->variadic ? Variadic : 0) | (rule->isFinal ? Final : 0));
}

Node TreeBuilder::initializer(P::InitializerContext *rule) {
  return !rule ? Node() : rule->braces() ? braces(rule->braces()) : expression(rule->expression());
}

Node TreeBuilder::braces(P::BracesContext *rule) {
  if (rule->Numbers())
    return numbers(rule->Numbers()->getSymbol(), span(rule));
  return make(Kind::ArrayLiteral, span(rule), "",
              each(rule->initializer(), &TreeBuilder::initializer));
}

// Types

Node TreeBuilder::arrayOf(Node item, size_t dimensions, Range range) {
  if (dimensions > deepestBrackets)
    error(range, "this type has too many dimensions", rt::ErrorCode::Limit);
  while (dimensions-- > 0)
    item = make(Kind::ArrayType, range, "", {item});
  return item;
}

Node TreeBuilder::namedType(Token *name, P::TypeArgsContext *arguments) {
  return make(Kind::NamedType, arguments ? join(rangeOf(name), span(arguments)) : rangeOf(name),
              name->getText(),
              arguments ? each(arguments->typeArg(), &TreeBuilder::typeArg) : std::vector<Node>());
}

Node TreeBuilder::type(P::TypeContext *rule) {
  if (auto *plain = dynamic_cast<P::NamedTypeContext *>(rule))
    return arrayOf(namedType(plain->name, plain->typeArgs()), plain->dimension().size(),
                   span(rule));
  if (auto *grouped = dynamic_cast<P::GroupedTypeContext *>(rule))
    return arrayOf(type(grouped->type()), grouped->dimension().size(), span(rule));
  if (auto *tuple = dynamic_cast<P::TupleTypeContext *>(rule))
    return arrayOf(make(Kind::TupleType, span(rule), "", each(tuple->type(), &TreeBuilder::type)),
                   tuple->dimension().size(), span(rule));
  if (auto *function = dynamic_cast<P::FunctionTypeContext *>(rule))
    return make(Kind::FunctionType, span(rule), "", each(function->type(), &TreeBuilder::type));
  return {};
}

Node TreeBuilder::typeArg(P::TypeArgContext *rule) {
  return rule->type() ? type(rule->type()) : make(Kind::Integer, span(rule), rule->getText());
}

Node TreeBuilder::typeArgs(P::TypeArgsContext *rule) {
  return list(rule ? each(rule->typeArg(), &TreeBuilder::typeArg) : std::vector<Node>());
}

// Statements

Node TreeBuilder::block(P::BlockContext *rule) {
  return make(Kind::Block, span(rule), "", each(rule->statement(), &TreeBuilder::statement));
}

Node TreeBuilder::local(P::LocalContext *rule) {
  std::vector<Node> locals;
  for (P::DeclaratorContext *one : rule->declarator())
    locals.push_back(named(Kind::Local, one->Name(),
                           {type(rule->type()), initializer(one->initializer())},
                           rule->isFinal ? Final : 0));
  return locals.size() == 1 ? locals[0] : make(Kind::List, span(rule), "", std::move(locals));
}

Node TreeBuilder::expressions(P::ExpressionsContext *rule) {
  std::vector<Node> all =
      rule ? each(rule->expression(), &TreeBuilder::expression) : std::vector<Node>();
  for (Node &one : all)
    one = unpacking(one);
  return list(std::move(all));
}

Node TreeBuilder::unpack(const Node &names, Node value, Range range) {
  return make(Kind::Unpack, range, "",
              {make(Kind::Tuple, range, "", {names.begin(), names.end()}), value});
}

Node TreeBuilder::unpacking(Node statement) {
  if (!statement.is(Kind::Assign) || !statement.text.empty() || !statement[0].is(Kind::Call) ||
      !statement[0][0].is(Kind::Name) || statement[0][0].text != "var")
    return statement;
  return unpack(statement[0][2], statement[1], statement[0].range);
}

Node TreeBuilder::loop(P::StatementContext *rule) {
  Range range = span(rule);
  if (auto *s = dynamic_cast<P::WhileContext *>(rule))
    return make(Kind::Loop, range, "",
                {list(), expression(s->expression()), list(), statement(s->statement())});
  if (auto *s = dynamic_cast<P::DoWhileContext *>(rule))
    return make(Kind::Loop, range, "",
                {list(), expression(s->expression()), list(), statement(s->statement())},
                BodyFirst);
  if (auto *s = dynamic_cast<P::ForEachContext *>(rule))
    return named(Kind::ForEach, s->Name(),
                 {type(s->type()), expression(s->expression()), statement(s->statement())});
  if (auto *s = dynamic_cast<P::ForEachTupleContext *>(rule)) {
    if (s->Name()->getText() != "var")
      error(span(s->Name()), "a loop unpacks its items as in for (var (a, b) : pairs)");
    // No program can write this name, and no other loop has it.
    Range names = span(s->arguments());
    std::string item = "item " + std::to_string(s->start->getTokenIndex());
    Node body = make(Kind::Block, range, "",
                     {unpack(arguments(s->arguments()), make(Kind::Name, names, item), names),
                      statement(s->statement())});
    return make(Kind::ForEach, names, item,
                {named(Kind::NamedType, s->Name()), expression(s->expression()), body});
  }
  if (auto *s = dynamic_cast<P::ForContext *>(rule))
    return make(Kind::Loop, range, "",
                {s->local() ? local(s->local()) : expressions(s->first), expression(s->test),
                 expressions(s->next), statement(s->statement())});
  return make(Kind::List, range);
}

Node TreeBuilder::statement(P::StatementContext *rule) {
  if (!rule)
    return {};
  Range range = span(rule);
  if (auto *s = dynamic_cast<P::ExpressionStatementContext *>(rule))
    return unpacking(expression(s->expression()));
  if (auto *s = dynamic_cast<P::LocalStatementContext *>(rule))
    return local(s->local());
  if (auto *s = dynamic_cast<P::BlockStatementContext *>(rule))
    return block(s->block());
  if (auto *s = dynamic_cast<P::ScopeStatementContext *>(rule)) {
    if (s->Name()->getText() != "scope")
      error(span(s->Name()),
            "'" + s->Name()->getText() + "' does not start a block" +
                (s->Name()->getText() == "finally" ? "; put its statements after the catch" : ""));
    return block(s->block());
  }
  if (auto *s = dynamic_cast<P::IfContext *>(rule))
    return make(
        Kind::If, range, "",
        {expression(s->expression()), statement(s->statement(0)), statement(s->statement(1))});
  if (auto *s = dynamic_cast<P::ReturnContext *>(rule))
    return make(Kind::Return, range, "", {expression(s->expression())});
  if (auto *s = dynamic_cast<P::JumpContext *>(rule))
    return make(s->keyword->getText() == "break" ? Kind::Break : Kind::Continue, range);
  if (auto *s = dynamic_cast<P::AssertContext *>(rule))
    return make(Kind::Assert, range, "",
                {expression(s->expression(0)), expression(s->expression(1))});
  if (auto *s = dynamic_cast<P::TryContext *>(rule))
    return named(Kind::Try, s->Name(), {block(s->block(0)), type(s->type()), block(s->block(1))});
  return loop(rule);
}

} // namespace oblea::ast
