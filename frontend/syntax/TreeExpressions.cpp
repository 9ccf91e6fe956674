// The syntax trees of expressions.
#include "frontend/syntax/TreeBuilder.h"
#include "runtime/system/Utf8.h"

#include <charconv>
#include <optional>

namespace oblea::ast {
namespace {

/// The UTF-16 unit of the `\u` escape that starts the text.
std::optional<uint32_t> unitAt(std::string_view text) {
  uint32_t unit = 0;
  bool valid = text.starts_with("\\u") && text.size() >= 6 &&
               std::from_chars(&text[2], text.data() + 6, unit, 16).ptr == text.data() + 6;
  return valid ? std::optional(unit) : std::nullopt;
}

/// The code point of one such escape, or of a surrogate pair of them.
std::optional<uint32_t> pointAt(std::string_view text) {
  std::optional<uint32_t> high = unitAt(text);
  if (!high || *high < 0xD800 || *high > 0xDFFF)
    return high;
  uint32_t low = unitAt(text.substr(6)).value_or(0);
  if (*high > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
    return std::nullopt;
  return 0x10000 + ((*high - 0xD800) << 10) + (low - 0xDC00);
}

std::vector<Node> after(const Node &first, std::vector<Node> rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

} // namespace

int precedenceOf(std::string_view op) {
  constexpr std::string_view levels[] = {" || ",    " && ",        " | ",     " ^ ",   " & ",
                                         " == != ", " < <= > >= ", " << >> ", " + - ", " * / % @ "};
  std::string word = " " + std::string(op) + " ";
  int level = 0;
  while (levels[level].find(word) == std::string_view::npos)
    ++level;
  return level;
}

Node TreeBuilder::expression(P::ExpressionContext *rule) {
  if (auto *lambda = dynamic_cast<P::LambdaContext *>(rule)) {
    P::LambdaParamsContext *head = lambda->lambdaParams();
    std::vector<Node> parameters;
    if (head->Name())
      parameters.push_back(named(Kind::Param, head->Name(), {Node(), Node()}));
    for (P::LambdaParamContext *parameter : head->lambdaParam())
      parameters.push_back(
          named(Kind::Param, parameter->Name(), {type(parameter->type()), Node()}));
    return make(Kind::Lambda, span(rule), "",
                {list(std::move(parameters)),
                 lambda->block() ? block(lambda->block()) : expression(lambda->expression())});
  }
  auto *chain = dynamic_cast<P::OperatorsContext *>(rule);
  if (!chain)
    return {};
  Node left = foldOperators(chain);
  if (chain->yes)
    return make(Kind::Conditional, span(rule), "",
                {left, expression(chain->yes), expression(chain->no)});
  if (!chain->value)
    return left;
  std::string op = chain->assignOp()->getText();
  return make(Kind::Assign, span(rule), op == "#=" ? "" : op.substr(0, op.size() - 1),
              {left, expression(chain->value)});
}

bool TreeBuilder::enterChain(size_t length, ParserRuleContext *rule) {
  if (chainLength + length > longestOperatorChain) {
    error(rangeOf(rule->start), chainTooLong(), rt::ErrorCode::Limit);
    return false;
  }
  chainLength += length;
  return true;
}

Node TreeBuilder::foldOperators(P::OperatorsContext *chain) {
  std::vector<P::UnaryContext *> terms = chain->unary();
  std::vector<P::BinaryOpContext *> ops = chain->binaryOp();
  if (!enterChain(ops.size(), chain))
    return {};
  std::vector<std::pair<Node, Range>> operands;
  std::vector<P::BinaryOpContext *> waiting;
  for (size_t i = 0; i < terms.size(); ++i) {
    operands.emplace_back(unary(terms[i]), span(terms[i]));
    if (i < ops.size() && ops[i]->stop != ops[i]->start &&
        ops[i]->stop->getStartIndex() != ops[i]->start->getStartIndex() + 1)
      error(span(ops[i]), "'>>' is written without a space");
    int next = i < ops.size() ? precedenceOf(ops[i]->getText()) : -1;
    while (!waiting.empty() && precedenceOf(waiting.back()->getText()) >= next) {
      auto [right, rightRange] = operands.back();
      operands.pop_back();
      auto &[left, range] = operands.back();
      left = make(Kind::Binary, around(range, waiting.back()->start, rightRange),
                  waiting.back()->getText(), {left, right});
      range = join(range, rightRange);
      waiting.pop_back();
    }
    if (i < ops.size())
      waiting.push_back(ops[i]);
  }
  chainLength -= ops.size();
  return operands[0].first;
}

Node TreeBuilder::unary(P::UnaryContext *rule) {
  if (auto *e = dynamic_cast<P::PostfixContext *>(rule))
    return raised(suffixes(e->primary(), e->suffix()), e->power, span(rule));
  if (auto *e = dynamic_cast<P::CastContext *>(rule))
    return castOf(named(Kind::NamedType, e->ScalarType()), unary(e->unary()), span(rule));
  if (auto *e = dynamic_cast<P::GenericCastContext *>(rule))
    return castOf(namedType(e->Name()->getSymbol(), e->typeArgs()),
                  raised(suffixes(e->primary(), e->suffix()), e->power, span(rule)), span(rule));
  auto *prefix = static_cast<P::PrefixContext *>(rule);
  std::string op = prefix->op->getText();
  if (op == "#")
    return unary(prefix->unary());
  return make(op.size() == 2 ? Kind::Step : Kind::Unary, span(rule), op, {unary(prefix->unary())});
}

Node TreeBuilder::raised(Node base, P::UnaryContext *power, Range range) {
  return power ? make(Kind::Binary, range, "**", {base, unary(power)}) : base;
}

/// As in Java, a cast binds tighter than any operator between two operands.
Node TreeBuilder::castOf(Node type, Node operand, Range range) {
  if (!operand.is(Kind::Binary) || operand.has(Parenthesized))
    return make(Kind::Cast, range, "", {type, operand});
  return make(
      Kind::Binary, range, "**",
      {make(Kind::Cast, join(range, operand[0].range), "", {type, operand[0]}), operand[1]});
}

Node TreeBuilder::arguments(P::ArgumentsContext *rule) {
  std::vector<Node> all = each(rule->argument(), &TreeBuilder::argument);
  for (size_t i = 1; i < all.size(); ++i)
    if (all[i - 1].is(Kind::Named) && !all[i].is(Kind::Named))
      error(all[i].range, "an argument without a name cannot follow one with a name");
  return list(std::move(all));
}

Node TreeBuilder::argument(P::ArgumentContext *rule) {
  Node value = expression(rule->expression());
  return rule->Name() ? named(Kind::Named, rule->Name(), {value}) : value;
}

Node TreeBuilder::index(P::IndexContext *rule) {
  if (rule->rest)
    return make(Kind::Ellipsis, span(rule));
  P::BoundsContext *bounds = rule->bounds();
  if (!bounds)
    return expression(rule->first);
  return make(Kind::Slice, span(rule), "",
              {expression(rule->first), expression(bounds->last), expression(bounds->step)});
}

Node TreeBuilder::suffixes(P::PrimaryContext *first, const std::vector<P::SuffixContext *> &rest) {
  if (!enterChain(rest.size(), first))
    return {};
  Node node = primary(first);
  for (size_t i = 0; i < rest.size(); ++i) {
    P::SuffixContext *rule = rest[i];
    Range range = around(span(first), rule->start, span(rule));
    auto *call = i + 1 < rest.size() ? dynamic_cast<P::CallContext *>(rest[i + 1]) : nullptr;
    if (auto *e = call ? dynamic_cast<P::SelectContext *>(rule) : nullptr)
      node = make(Kind::Call, join(range, span(rest[++i])), "",
                  {named(Kind::Select, e->Name(), {node}), list(), arguments(call->arguments())});
    else if (auto *e = dynamic_cast<P::GenericMethodCallContext *>(rule))
      node = make(Kind::Call, range, "",
                  {named(Kind::Select, e->Name(), {node}), typeArgs(e->typeArgs()),
                   arguments(e->arguments())});
    else if (auto *e = dynamic_cast<P::SelectContext *>(rule))
      node = make(Kind::Select, range, e->Name()->getText(), {node});
    else if (auto *e = dynamic_cast<P::ReferenceContext *>(rule))
      node = make(Kind::Reference, range, e->Name()->getText(), {node, typeArgs(e->typeArgs())});
    else if (auto *e = dynamic_cast<P::SubscriptContext *>(rule))
      node = make(Kind::Subscript, range, "", after(node, each(e->index(), &TreeBuilder::index)));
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

void TreeBuilder::expectAllocation(TerminalNode *keyword) {
  if (keyword->getText() != "heap" && keyword->getText() != "stack")
    error(span(keyword), "objects are created with 'heap', not '" + keyword->getText() + "'");
}

Node TreeBuilder::newArray(P::NewArrayContext *rule) {
  expectAllocation(rule->Name());
  P::ItemTypeContext *item = rule->itemType();
  Node itemType = item->name ? namedType(item->name, item->typeArgs())
                             : make(item->arrow ? Kind::FunctionType : Kind::TupleType, span(item),
                                    "", each(item->type(), &TreeBuilder::type));
  return make(Kind::NewArray, span(rule), "",
              {arrayOf(itemType, rule->dimension().size() + rule->expression().size(), span(rule)),
               rule->braces() ? braces(rule->braces())
                              : list(each(rule->expression(), &TreeBuilder::expression))});
}

Node TreeBuilder::primary(P::PrimaryContext *rule) {
  Range range = span(rule);
  if (auto *e = dynamic_cast<P::IdentifierContext *>(rule))
    return named(Kind::Name, e->Name());
  if (auto *e = dynamic_cast<P::LiteralContext *>(rule))
    return literal(e->token);
  if (auto *e = dynamic_cast<P::ParenthesesContext *>(rule)) {
    std::vector<Node> items = each(e->expression(), &TreeBuilder::expression);
    if (items.size() > 1)
      return make(Kind::Tuple, range, "", std::move(items));
    Node inner = items.front();
    inner.flags |= Parenthesized;
    return inner;
  }
  if (auto *e = dynamic_cast<P::ArrayLiteralContext *>(rule))
    return e->Numbers() ? numbers(e->Numbers()->getSymbol(), range)
                        : make(Kind::ArrayLiteral, range, "",
                               each(e->expression(), &TreeBuilder::expression));
  if (auto *e = dynamic_cast<P::GenericCallContext *>(rule))
    return make(Kind::Call, range, "",
                {named(Kind::Name, e->Name()), typeArgs(e->typeArgs()), arguments(e->arguments())});
  if (auto *e = dynamic_cast<P::ScalarMemberContext *>(rule))
    return named(Kind::Select, e->Name(), {named(Kind::Name, e->ScalarType())});
  if (auto *e = dynamic_cast<P::NewObjectContext *>(rule)) {
    expectAllocation(e->Name(0));
    return make(Kind::NewObject, range, "",
                {namedType(e->Name(1)->getSymbol(), e->typeArgs()), arguments(e->arguments())});
  }
  return newArray(static_cast<P::NewArrayContext *>(rule));
}

Node TreeBuilder::literal(Token *token) {
  if (token->getType() == P::String)
    return string(token);
  std::string text = token->getText();
  if (token->getType() == P::Integer && text.size() > 1 && text[0] == '0' &&
      (std::isdigit(text[1]) || text[1] == '_'))
    error(rangeOf(token), "an integer has no leading zero, which other languages read as octal");
  Kind kind = token->getType() == P::Integer ? Kind::Integer
              : token->getType() == P::Real  ? Kind::Real
              : text == "null"               ? Kind::Null
              : text == "this"               ? Kind::This
              : text == "super"              ? Kind::Super
                                             : Kind::Boolean;
  return make(kind, rangeOf(token), text);
}

Node TreeBuilder::string(Token *token) {
  constexpr std::string_view letters = "ntrbf0\\\"'";
  constexpr std::string_view meanings("\n\t\r\b\f\0\\\"'", letters.size());
  std::string written = token->getText();
  std::string text;
  for (size_t at = 1; at + 1 < written.size(); ++at) {
    if (written[at] != '\\') {
      text += written[at];
    } else if (size_t known = letters.find(written[++at]); known != std::string_view::npos) {
      text += meanings[known];
    } else if (auto point = pointAt(std::string_view(written).substr(at - 1))) {
      rt::appendUtf8(text, *point);
      at += *point < 0x10000 ? 4 : 10;
    } else {
      error(rangeOf(token), "this string has an unknown escape; a backslash is written '\\\\'");
      break;
    }
  }
  return make(Kind::String, rangeOf(token), text);
}

} // namespace oblea::ast
