#include "frontend/syntax/TreeBuilder.h"

#include <charconv>

namespace oblea::ast {
namespace {

using P = ObleaParser;
using antlr4::ParserRuleContext;
using antlr4::Token;
using antlr4::tree::TerminalNode;

int precedenceOf(std::string_view op) {
  constexpr std::string_view levels[] = {" || ",    " && ",        " | ",     " ^ ",   " & ",
                                         " == != ", " < <= > >= ", " << >> ", " + - ", " * / % "};
  std::string word = " " + std::string(op) + " ";
  int level = 0;
  while (levels[level].find(word) == std::string_view::npos)
    ++level;
  return level;
}

void appendUtf8(std::string &text, uint32_t point) {
  int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : 2;
  constexpr uint32_t leads[] = {0, 0xC0, 0xE0};
  text += static_cast<char>(leads[trailing] | point >> 6 * trailing);
  while (trailing-- > 0)
    text += static_cast<char>(0x80 | (point >> 6 * trailing & 0x3F));
}

class TreeBuilder {
public:
  TreeBuilder(const std::string &name, Diagnostics &errors)
      : tree(std::make_unique<Tree>()), file(tree->texts.emplace_back(name).c_str()), errors(errors) {}

  std::unique_ptr<Tree> build(P::ProgramContext &program) {
    std::vector<Node> items;
    if (auto *package = program.packageDecl())
      items.push_back(make(Kind::Package, span(package->dottedName()), package->dottedName()->getText()));
    for (P::ItemContext *item : program.item()) {
      if (auto *import = item->importDecl())
        items.push_back(make(Kind::Import, span(import->dottedName()), import->dottedName()->getText(),
                             {}, import->all ? Wildcard : 0));
      else if (item->classDecl())
        items.push_back(classDecl(item->classDecl()));
      else
        items.push_back(item->method() ? method(item->method()) : statement(item->statement()));
    }
    tree->root = make(Kind::List, {1, 1, 1, 1}, "", std::move(items));
    return std::move(tree);
  }

private:
  static Range span(TerminalNode *terminal) { return rangeOf(terminal->getSymbol()); }
  static Range span(ParserRuleContext *rule) { return join(rangeOf(rule->start), rangeOf(rule->stop)); }
  static Range join(Range first, Range last) { return {first.line, first.column, last.endLine, last.endColumn}; }

  /// An operation that starts on an earlier line than its operator is reported at the operator.
  static Range around(Range first, Token *anchor, Range last) {
    return join(first.line == anchor->getLine() ? first : rangeOf(anchor), last);
  }

  Node make(Kind kind, Range range, std::string text = "", std::vector<Node> children = {}, unsigned flags = 0) {
    Node node{.kind = kind, .flags = static_cast<uint16_t>(flags), .file = file, .range = range};
    if (!text.empty())
      node.text = tree->texts.emplace_back(std::move(text));
    node.count = children.size();
    if (!children.empty())
      node.children = tree->nodes.emplace_back(std::move(children)).data();
    return node;
  }

  Node named(Kind kind, TerminalNode *name, std::vector<Node> children = {}, unsigned flags = 0) {
    return make(kind, span(name), name->getText(), std::move(children), flags);
  }

  template <typename Rule> std::vector<Node> each(const std::vector<Rule *> &rules, Node (TreeBuilder::*convert)(Rule *)) {
    std::vector<Node> nodes;
    nodes.reserve(rules.size());
    for (Rule *rule : rules)
      nodes.push_back((this->*convert)(rule));
    return nodes;
  }

  Node list(std::vector<Node> items = {}) { return make(Kind::List, {}, "", std::move(items)); }

  void error(Range range, std::string message, rt::ErrorCode code = rt::ErrorCode::Syntax) {
    errors.push_back({code, std::move(message), Node{.file = file, .range = range}.site()});
  }

  // Declarations

  std::pair<Node, unsigned> modifiers(const std::vector<P::ModifierContext *> &written) {
    std::vector<Node> annotations;
    unsigned flags = 0;
    for (P::ModifierContext *modifier : written) {
      if (auto *mark = modifier->annotation())
        annotations.push_back(make(Kind::Annotation, span(mark), mark->Name()->getText(),
                                   {typeArgs(mark->typeArgs()), mark->String() ? string(mark->String()->getSymbol()) : Node()}));
      std::string word = modifier->start->getText();
      flags |= word == "static" ? Static : word == "final" ? Final : word == "private" ? Private : word == "abstract" ? Abstract : 0;
    }
    return {list(std::move(annotations)), flags};
  }

  Node classDecl(P::ClassDeclContext *rule) {
    auto [annotations, flags] = modifiers(rule->modifier());
    std::vector<Node> members;
    for (P::MemberContext *member : rule->member()) {
      if (member->method()) {
        members.push_back(method(member->method()));
      } else if (auto *constructor = member->constructor()) {
        auto [marks, own] = modifiers(constructor->modifier());
        if (constructor->Name()->getText() != rule->Name()->getText())
          error(span(constructor->Name()), "a method needs a result type, and a constructor its class's name");
        members.push_back(named(Kind::Method, constructor->Name(),
                                {marks, list(), Node(), params(constructor->params()), block(constructor->block())},
                                own | Constructor));
      } else {
        auto [marks, own] = modifiers(member->field()->modifier());
        for (P::DeclaratorContext *field : member->field()->declarator())
          members.push_back(named(Kind::Field, field->Name(),
                                  {marks, type(member->field()->type()), initializer(field->initializer())}, own));
      }
    }
    return named(Kind::Class, rule->Name(),
                 {annotations, typeParams(rule->typeParams()), list(each(rule->extended, &TreeBuilder::type)),
                  list(each(rule->implemented, &TreeBuilder::type)), list(std::move(members))},
                 flags | (rule->keyword->getText() == "interface" ? Interface | Abstract : 0));
  }

  Node method(P::MethodContext *rule) {
    auto [annotations, flags] = modifiers(rule->modifier());
    return named(Kind::Method, rule->Name(),
                 {annotations, typeParams(rule->typeParams()), type(rule->type()), params(rule->params()),
                  rule->block() ? block(rule->block()) : Node()},
                 flags);
  }

  Node typeParams(P::TypeParamsContext *rule) {
    return list(rule ? each(rule->typeParam(), &TreeBuilder::typeParam) : std::vector<Node>());
  }

  Node typeParam(P::TypeParamContext *rule) {
    return named(Kind::TypeParam, rule->Name(0),
                 {rule->bound ? named(Kind::NamedType, rule->Name(1)) : Node(), type(rule->type())});
  }

  Node params(P::ParamsContext *rule) { return list(each(rule->param(), &TreeBuilder::param)); }

  Node param(P::ParamContext *rule) {
    return named(Kind::Param, rule->Name(), {type(rule->type()), expression(rule->expression())},
                 (rule->variadic ? Variadic : 0) | (rule->isFinal ? Final : 0));
  }

  Node initializer(P::InitializerContext *rule) {
    return !rule ? Node() : rule->braces() ? braces(rule->braces()) : expression(rule->expression());
  }

  Node braces(P::BracesContext *rule) {
    return make(Kind::ArrayLiteral, span(rule), "", each(rule->initializer(), &TreeBuilder::initializer));
  }

  // Types

  Node arrayOf(Node item, size_t dimensions, Range range) {
    if (dimensions > deepestBrackets)
      error(range, "this type has too many dimensions", rt::ErrorCode::Limit);
    while (dimensions-- > 0)
      item = make(Kind::ArrayType, range, "", {item});
    return item;
  }

  Node namedType(Token *name, P::TypeArgsContext *arguments) {
    return make(Kind::NamedType, arguments ? join(rangeOf(name), span(arguments)) : rangeOf(name), name->getText(),
                arguments ? each(arguments->typeArg(), &TreeBuilder::typeArg) : std::vector<Node>(),
                arguments && arguments->typeArg().empty() ? Diamond : 0);
  }

  Node type(P::TypeContext *rule) {
    if (auto *plain = dynamic_cast<P::NamedTypeContext *>(rule))
      return arrayOf(namedType(plain->name, plain->typeArgs()), plain->dimension().size(), span(rule));
    if (auto *grouped = dynamic_cast<P::GroupedTypeContext *>(rule))
      return arrayOf(type(grouped->type()), grouped->dimension().size(), span(rule));
    if (auto *function = dynamic_cast<P::FunctionTypeContext *>(rule))
      return make(Kind::FunctionType, span(rule), "", each(function->type(), &TreeBuilder::type));
    return {};
  }

  Node typeArg(P::TypeArgContext *rule) {
    return rule->type() ? type(rule->type()) : make(Kind::Integer, span(rule), rule->getText());
  }

  Node typeArgs(P::TypeArgsContext *rule) {
    return list(rule ? each(rule->typeArg(), &TreeBuilder::typeArg) : std::vector<Node>());
  }

  // Statements

  Node block(P::BlockContext *rule) {
    return make(Kind::Block, span(rule), "", each(rule->statement(), &TreeBuilder::statement));
  }

  Node local(P::LocalContext *rule) {
    std::vector<Node> locals;
    for (P::DeclaratorContext *one : rule->declarator())
      locals.push_back(named(Kind::Local, one->Name(), {type(rule->type()), initializer(one->initializer())},
                             rule->isFinal ? Final : 0));
    return locals.size() == 1 ? locals[0] : make(Kind::List, span(rule), "", std::move(locals));
  }

  Node expressions(P::ExpressionsContext *rule) {
    return list(rule ? each(rule->expression(), &TreeBuilder::expression) : std::vector<Node>());
  }

  Node loop(P::StatementContext *rule) {
    Range range = span(rule);
    if (auto *s = dynamic_cast<P::WhileContext *>(rule))
      return make(Kind::Loop, range, "", {list(), expression(s->expression()), list(), statement(s->statement())});
    if (auto *s = dynamic_cast<P::DoWhileContext *>(rule))
      return make(Kind::Loop, range, "", {list(), expression(s->expression()), list(), statement(s->statement())}, BodyFirst);
    if (auto *s = dynamic_cast<P::ForEachContext *>(rule))
      return named(Kind::ForEach, s->Name(), {type(s->type()), expression(s->expression()), statement(s->statement())});
    if (auto *s = dynamic_cast<P::ForContext *>(rule))
      return make(Kind::Loop, range, "",
                  {s->local() ? local(s->local()) : expressions(s->first), expression(s->test),
                   expressions(s->next), statement(s->statement())});
    return make(Kind::List, range);
  }

  Node statement(P::StatementContext *rule) {
    if (!rule)
      return {};
    Range range = span(rule);
    if (auto *s = dynamic_cast<P::ExpressionStatementContext *>(rule))
      return expression(s->expression());
    if (auto *s = dynamic_cast<P::LocalStatementContext *>(rule))
      return local(s->local());
    if (auto *s = dynamic_cast<P::BlockStatementContext *>(rule))
      return block(s->block());
    if (auto *s = dynamic_cast<P::ScopeStatementContext *>(rule)) {
      if (s->Name()->getText() != "scope")
        error(span(s->Name()), "'" + s->Name()->getText() + "' does not start a block");
      return block(s->block());
    }
    if (auto *s = dynamic_cast<P::IfContext *>(rule))
      return make(Kind::If, range, "", {expression(s->expression()), statement(s->statement(0)), statement(s->statement(1))});
    if (auto *s = dynamic_cast<P::ReturnContext *>(rule))
      return make(Kind::Return, range, "", {expression(s->expression())});
    if (auto *s = dynamic_cast<P::JumpContext *>(rule))
      return make(s->keyword->getText() == "break" ? Kind::Break : Kind::Continue, range);
    if (auto *s = dynamic_cast<P::AssertContext *>(rule))
      return make(Kind::Assert, range, "", {expression(s->expression(0)), expression(s->expression(1))});
    return loop(rule);
  }

  // Expressions

  Node expression(P::ExpressionContext *rule) {
    if (auto *lambda = dynamic_cast<P::LambdaContext *>(rule)) {
      P::LambdaParamsContext *head = lambda->lambdaParams();
      std::vector<Node> parameters;
      if (head->Name())
        parameters.push_back(named(Kind::Param, head->Name(), {Node(), Node()}));
      for (P::LambdaParamContext *parameter : head->lambdaParam())
        parameters.push_back(named(Kind::Param, parameter->Name(), {type(parameter->type()), Node()}));
      return make(Kind::Lambda, span(rule), "",
                  {list(std::move(parameters)), lambda->block() ? block(lambda->block()) : expression(lambda->expression())});
    }
    auto *chain = dynamic_cast<P::OperatorsContext *>(rule);
    if (!chain)
      return {};
    Node left = foldOperators(chain);
    if (chain->yes)
      return make(Kind::Conditional, span(rule), "", {left, expression(chain->yes), expression(chain->no)});
    if (!chain->value)
      return left;
    std::string op = chain->assignOp()->getText();
    return make(Kind::Assign, span(rule), op == "#=" ? "" : op.substr(0, op.size() - 1), {left, expression(chain->value)});
  }

  /// Counts the operators and suffixes that enclose the current expression.
  bool enterChain(size_t length, ParserRuleContext *rule) {
    if (chainLength + length > longestOperatorChain) {
      error(rangeOf(rule->start), "an expression chains at most " + std::to_string(longestOperatorChain) + " operations",
            rt::ErrorCode::Limit);
      return false;
    }
    chainLength += length;
    return true;
  }

  Node foldOperators(P::OperatorsContext *chain) {
    std::vector<P::UnaryContext *> terms = chain->unary();
    std::vector<P::BinaryOpContext *> ops = chain->binaryOp();
    if (!enterChain(ops.size(), chain))
      return {};
    std::vector<std::pair<Node, Range>> operands;
    std::vector<P::BinaryOpContext *> waiting;
    for (size_t i = 0; i < terms.size(); ++i) {
      operands.emplace_back(unary(terms[i]), span(terms[i]));
      int next = i < ops.size() ? precedenceOf(ops[i]->getText()) : -1;
      while (!waiting.empty() && precedenceOf(waiting.back()->getText()) >= next) {
        auto [right, rightRange] = operands.back();
        operands.pop_back();
        auto &[left, range] = operands.back();
        left = make(Kind::Binary, around(range, waiting.back()->start, rightRange), waiting.back()->getText(), {left, right});
        range = join(range, rightRange);
        waiting.pop_back();
      }
      if (i < ops.size())
        waiting.push_back(ops[i]);
    }
    chainLength -= ops.size();
    return operands[0].first;
  }

  Node unary(P::UnaryContext *rule) {
    if (auto *e = dynamic_cast<P::PostfixContext *>(rule))
      return suffixes(e->primary(), e->suffix());
    if (auto *e = dynamic_cast<P::CastContext *>(rule))
      return make(Kind::Cast, span(rule), "", {named(Kind::NamedType, e->ScalarType()), unary(e->unary())});
    if (auto *e = dynamic_cast<P::GenericCastContext *>(rule))
      return make(Kind::Cast, span(rule), "", {named(Kind::NamedType, e->Name()), suffixes(e->primary(), e->suffix())});
    auto *prefix = static_cast<P::PrefixContext *>(rule);
    std::string op = prefix->op->getText();
    if (op == "#")
      return unary(prefix->unary());
    return make(op.size() == 2 ? Kind::Step : Kind::Unary, span(rule), op, {unary(prefix->unary())});
  }

  Node arguments(P::ArgumentsContext *rule) { return list(each(rule->expression(), &TreeBuilder::expression)); }

  Node suffixes(P::PrimaryContext *first, const std::vector<P::SuffixContext *> &rest) {
    if (!enterChain(rest.size(), first))
      return {};
    Node node = primary(first);
    for (P::SuffixContext *rule : rest) {
      Range range = around(span(first), rule->start, span(rule));
      if (auto *e = dynamic_cast<P::MethodCallContext *>(rule))
        node = make(Kind::Call, range, "", {named(Kind::Select, e->Name(), {node}), typeArgs(e->typeArgs()), arguments(e->arguments())});
      else if (auto *e = dynamic_cast<P::SelectContext *>(rule))
        node = make(Kind::Select, range, e->Name()->getText(), {node});
      else if (auto *e = dynamic_cast<P::ReferenceContext *>(rule))
        node = make(Kind::Reference, range, e->Name()->getText(), {node, typeArgs(e->typeArgs())});
      else if (auto *e = dynamic_cast<P::SubscriptContext *>(rule))
        node = make(Kind::Subscript, range, "", {node, expression(e->expression())});
      else if (auto *e = dynamic_cast<P::CallContext *>(rule))
        node = make(Kind::Call, range, "", {node, list(), arguments(e->arguments())});
      else if (auto *e = dynamic_cast<P::InstanceOfContext *>(rule))
        node = make(Kind::InstanceOf, range, "", {node, named(Kind::NamedType, e->Name())});
      else
        node = make(Kind::Step, range, rule->getText(), {node}, Postfix);
    }
    chainLength -= rest.size();
    return node;
  }

  void expectAllocation(TerminalNode *keyword) {
    if (keyword->getText() != "heap" && keyword->getText() != "stack")
      error(span(keyword), "objects are created with 'heap', not '" + keyword->getText() + "'");
  }

  Node newArray(P::NewArrayContext *rule) {
    expectAllocation(rule->Name());
    P::ItemTypeContext *item = rule->itemType();
    Node itemType = item->name ? namedType(item->name, item->typeArgs())
                               : make(Kind::FunctionType, span(item), "", each(item->type(), &TreeBuilder::type));
    return make(Kind::NewArray, span(rule), "",
                {arrayOf(itemType, rule->dimension().size() + (rule->braces() ? 0 : 1), span(rule)),
                 rule->braces() ? braces(rule->braces()) : expression(rule->expression())});
  }

  Node primary(P::PrimaryContext *rule) {
    Range range = span(rule);
    if (auto *e = dynamic_cast<P::IdentifierContext *>(rule))
      return named(Kind::Name, e->Name());
    if (auto *e = dynamic_cast<P::LiteralContext *>(rule))
      return literal(e->token);
    if (auto *e = dynamic_cast<P::ParenthesesContext *>(rule)) {
      Node inner = expression(e->expression());
      inner.flags |= Parenthesized;
      return inner;
    }
    if (auto *e = dynamic_cast<P::ArrayLiteralContext *>(rule))
      return make(Kind::ArrayLiteral, range, "", each(e->expression(), &TreeBuilder::expression));
    if (auto *e = dynamic_cast<P::GenericCallContext *>(rule))
      return make(Kind::Call, range, "", {named(Kind::Name, e->Name()), typeArgs(e->typeArgs()), arguments(e->arguments())});
    if (auto *e = dynamic_cast<P::ScalarMemberContext *>(rule)) {
      Node member = named(Kind::Select, e->Name(), {named(Kind::Name, e->ScalarType())});
      return e->arguments() ? make(Kind::Call, range, "", {member, list(), arguments(e->arguments())}) : member;
    }
    if (auto *e = dynamic_cast<P::NewObjectContext *>(rule)) {
      expectAllocation(e->Name(0));
      return make(Kind::NewObject, range, "", {namedType(e->Name(1)->getSymbol(), e->typeArgs()), arguments(e->arguments())});
    }
    return newArray(static_cast<P::NewArrayContext *>(rule));
  }

  Node literal(Token *token) {
    if (token->getType() == P::String)
      return string(token);
    std::string text = token->getText();
    Kind kind = token->getType() == P::Integer ? Kind::Integer
                : token->getType() == P::Real  ? Kind::Real
                : text == "null"               ? Kind::Null
                : text == "this"               ? Kind::This
                : text == "super"              ? Kind::Super
                                               : Kind::Boolean;
    return make(kind, rangeOf(token), text);
  }

  Node string(Token *token) {
    constexpr std::string_view letters = "ntrbf0\\\"'";
    constexpr std::string_view meanings("\n\t\r\b\f\0\\\"'", letters.size());
    std::string written = token->getText();
    std::string text;
    for (size_t at = 1; at + 1 < written.size(); ++at) {
      uint32_t point = 0;
      if (written[at] != '\\') {
        text += written[at];
      } else if (size_t known = letters.find(written[++at]); known != std::string_view::npos) {
        text += meanings[known];
      } else if (written[at] == 'u' && at + 5 < written.size() &&
                 std::from_chars(&written[at + 1], &written[at + 5], point, 16).ptr == &written[at + 5] &&
                 (point < 0xD800 || point > 0xDFFF)) {
        appendUtf8(text, point);
        at += 4;
      } else {
        error(rangeOf(token), "this string has an unknown escape; a backslash is written '\\\\'");
        break;
      }
    }
    return make(Kind::String, rangeOf(token), text);
  }

  std::unique_ptr<Tree> tree;
  const char *file;
  Diagnostics &errors;
  size_t chainLength = 0;
};

} // namespace

Range rangeOf(Token *token) {
  auto line = static_cast<uint32_t>(token->getLine());
  auto column = static_cast<uint32_t>(token->getCharPositionInLine() + 1);
  auto length = static_cast<uint32_t>(token->getStopIndex() + 1 - token->getStartIndex());
  return {line, column, line, column + length};
}

std::unique_ptr<Tree> buildTree(const std::string &file, P::ProgramContext &program, Diagnostics &errors) {
  return TreeBuilder(file, errors).build(program);
}

} // namespace oblea::ast
