// Turns ANTLR's parse tree into the syntax tree. Only the parser and the formatter include this.
#pragma once

#include "frontend/syntax/Parser.h"
#include "grammar/ObleaParser.h"

namespace oblea::ast {

Range rangeOf(antlr4::Token *token);
/// Of a binary operator. A higher one binds more tightly.
int precedenceOf(std::string_view op);

/// As in Parser.h. If there is no error, `inspect` sees ANTLR's tree first.
using Inspection = std::function<void(ObleaParser::ProgramContext &, antlr4::TokenStream &)>;
std::unique_ptr<Tree> parse(const std::string &file, std::string_view text, Diagnostics &errors,
                            const Inspection &inspect);

inline std::string chainTooLong() {
  return "an expression chains at most " + std::to_string(longestOperatorChain) + " operations";
}

class TreeBuilder {
public:
  TreeBuilder(const std::string &name, Diagnostics &errors)
      : tree(std::make_unique<Tree>()), file(tree->texts.emplace_back(name).c_str()),
        errors(errors) {}

  std::unique_ptr<Tree> build(ObleaParser::ProgramContext &program);

private:
  using P = ObleaParser;
  using ParserRuleContext = antlr4::ParserRuleContext;
  using TerminalNode = antlr4::tree::TerminalNode;
  using Token = antlr4::Token;

  static Range span(TerminalNode *terminal) { return rangeOf(terminal->getSymbol()); }
  static Range span(ParserRuleContext *rule) {
    return join(rangeOf(rule->start), rangeOf(rule->stop));
  }
  static Range join(Range first, Range last) {
    return {first.line, first.column, last.endLine, last.endColumn};
  }

  /// An operation that starts on an earlier line than its operator is reported at the operator.
  static Range around(Range first, Token *anchor, Range last) {
    return join(first.line == anchor->getLine() ? first : rangeOf(anchor), last);
  }

  Node make(Kind kind, Range range, std::string text = "", std::vector<Node> children = {},
            unsigned flags = 0) {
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

  template <typename Rule>
  std::vector<Node> each(const std::vector<Rule *> &rules, Node (TreeBuilder::*convert)(Rule *)) {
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

  std::pair<Node, unsigned> modifiers(const std::vector<P::ModifierContext *> &written);
  Node classDecl(P::ClassDeclContext *rule);
  Node method(P::MethodContext *rule);
  Node typeParams(P::TypeParamsContext *rule);
  Node typeParam(P::TypeParamContext *rule);
  Node params(P::ParamsContext *rule);
  Node param(P::ParamContext *rule);
  Node initializer(P::InitializerContext *rule);
  Node braces(P::BracesContext *rule);
  Node numbers(Token *token, Range range);

  // Types

  Node arrayOf(Node item, size_t dimensions, Range range);
  Node namedType(Token *name, P::TypeArgsContext *arguments);
  Node type(P::TypeContext *rule);
  Node typeArg(P::TypeArgContext *rule);
  Node typeArgs(P::TypeArgsContext *rule);

  // Statements

  Node block(P::BlockContext *rule);
  Node local(P::LocalContext *rule);
  Node expressions(P::ExpressionsContext *rule);
  /// `var (a, b) = value`, which parses as an assignment to a call; else the statement as it is.
  Node unpacking(Node statement);
  Node unpack(const Node &names, Node value, Range range);
  Node loop(P::StatementContext *rule);
  Node statement(P::StatementContext *rule);

  // Expressions, in TreeExpressions.cpp

  Node expression(P::ExpressionContext *rule);
  /// Counts the operators and suffixes that enclose the current expression.
  bool enterChain(size_t length, ParserRuleContext *rule);
  Node foldOperators(P::OperatorsContext *chain);
  Node unary(P::UnaryContext *rule);
  /// `base ** power`, or `base` if there is no power.
  Node raised(Node base, P::UnaryContext *power, Range range);
  Node castOf(Node type, Node operand, Range range);
  Node arguments(P::ArgumentsContext *rule);
  Node argument(P::ArgumentContext *rule);
  Node index(P::IndexContext *rule);
  Node suffixes(P::PrimaryContext *first, const std::vector<P::SuffixContext *> &rest);
  void expectAllocation(TerminalNode *keyword);
  Node newArray(P::NewArrayContext *rule);
  Node primary(P::PrimaryContext *rule);
  Node literal(Token *token);
  Node string(Token *token);

  std::unique_ptr<Tree> tree;
  const char *file;
  Diagnostics &errors;
  size_t chainLength = 0;
};

} // namespace oblea::ast
