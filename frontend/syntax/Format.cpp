// Says, for each rule of the grammar, where its spaces go and where its lines may end.
#include "frontend/syntax/Format.h"

#include "frontend/syntax/TokenWriter.h"
#include "frontend/syntax/TreeBuilder.h"

namespace oblea::ast {
namespace {

using P = ObleaParser;
using antlr4::ParserRuleContext;
using antlr4::tree::ParseTree;
using Children = std::span<ParseTree *const>;

template <typename... Rules> bool is(ParseTree *tree) {
  return (dynamic_cast<Rules *>(tree) || ...);
}

/// Empty for a rule.
std::string textOf(ParseTree *tree) { return is<ParserRuleContext>(tree) ? "" : tree->getText(); }

bool isSimple(P::StatementContext *statement) {
  return is<P::ReturnContext, P::ExpressionStatementContext, P::AssertContext>(statement);
}

/// `(E) (x)` parses as a call.
bool isCast(ParseTree *arguments) {
  auto *postfix = dynamic_cast<P::PostfixContext *>(arguments->parent->parent);
  return postfix && postfix->children[1] == arguments->parent &&
         is<P::ParenthesesContext>(postfix->primary()) &&
         postfix->primary()->stop->getTokenIndex() == postfix->start->getTokenIndex() + 2;
}

class Formatter {
public:
  explicit Formatter(antlr4::TokenStream &tokens) : out(tokens) {}

  std::string program(P::ProgramContext &file) {
    for (ParseTree *item : Children(file.children).first(file.children.size() - 1)) {
      startLine(0);
      visit(item);
    }
    return out.finish();
  }

private:
  void startLine(int indent, Break when = Break::Always) {
    out.gap = {when, true, indent};
    out.keepsFirstBlankLine = out.keepsLastBlankLine = true;
  }

  void all(Children trees) {
    for (ParseTree *tree : trees)
      visit(tree);
  }

  void group(Children trees) {
    out.open();
    all(trees);
    out.close();
  }

  void visit(ParseTree *tree) {
    if (!is<ParserRuleContext>(tree))
      token(tree->getText(), tree->parent);
    else if (auto *chain = dynamic_cast<P::OperatorsContext *>(tree))
      expression(*chain);
    else if (auto *rule = dynamic_cast<P::BlockContext *>(tree))
      block(*rule);
    else if (auto *rule = dynamic_cast<P::StatementContext *>(tree))
      statement(*rule);
    else if (is<P::ClassDeclContext, P::MethodContext, P::ConstructorContext, P::FieldContext>(
                 tree))
      declaration(tree);
    else if (is<P::LambdaContext>(tree) ||
             (is<P::PostfixContext>(tree) && tree->children.size() > 1))
      group(tree->children);
    else
      all(tree->children);
  }

  static bool isTightBefore(const std::string &text, ParseTree *rule, const std::string &previous) {
    if (text == "(")
      return is<P::ParamsContext, P::AnnotationContext>(rule) ||
             (is<P::ArgumentsContext>(rule) && previous != "var" && !isCast(rule));
    if (text == "[")
      return !is<P::ArrayLiteralContext>(rule);
    if (is<P::TypeParamsContext>(rule) && text == "<")
      return is<P::ClassDeclContext>(rule->parent);
    if (text == "<" || text == ">")
      return !is<P::BinaryOpContext>(rule) || (previous == ">" && rule->children.size() == 2);
    if (text == ":")
      return is<P::ArgumentContext>(rule) || (is<P::BoundsContext>(rule) && previous != ",");
    return text == "," || text == ";" || text == ")" || text == "]" || text == "}" || text == "." ||
           text == "::" || is<P::StepContext>(rule) || (text == "..." && is<P::ParamContext>(rule));
  }

  static bool isTightAfter(const std::string &text, ParseTree *rule) {
    if (text == "<")
      return !is<P::BinaryOpContext>(rule);
    return text == "(" || text == "[" || text == "{" || text == "." || text == "::" ||
           text == "#" || is<P::PrefixContext, P::BoundsContext, P::TypeArgContext>(rule) ||
           (text == "@" && is<P::AnnotationContext>(rule));
  }

  /// Where a line may end after a token.
  static Break chanceAfter(const std::string &text, ParseTree *rule) {
    // A matrix that needs several lines gets one for each row.
    auto isRow = [](ParseTree *item) {
      auto *part = dynamic_cast<ParserRuleContext *>(item);
      return !part || part->start->getText() == "[" || part->start->getText() == "{";
    };
    bool isList = is<P::ArrayLiteralContext, P::BracesContext>(rule);
    if (isList && text != "]" && text != "}" && rule->children.size() > 3 &&
        isRow(rule->children[1]) && isRow(rule->children[rule->children.size() - 2]) &&
        is<ParserRuleContext>(rule->children[1]))
      return Break::Together;
    if (text == ",")
      return is<P::TypeArgsContext, P::TypeContext>(rule) ? Break::Never : Break::ToFill;
    if ((text == ";" && is<P::ForContext>(rule)) || (text == ":" && is<P::AssertContext>(rule)))
      return Break::ToFill;
    bool opensList = (text == "(" && is<P::ArgumentsContext, P::ParamsContext>(rule)) ||
                     (isList && (text == "[" || text == "{"));
    bool assigns = is<P::AssignOpContext>(rule) || (text == "=" && is<P::DeclaratorContext>(rule));
    return opensList || assigns || (text == "->" && is<P::LambdaContext>(rule)) ? Break::Reluctantly
                                                                                : Break::Never;
  }

  /// The braces of blocks and classes do not come here.
  void token(const std::string &text, ParseTree *rule) {
    if (isTightBefore(text, rule, out.previous()) && out.gap.when != Break::Always)
      out.gap.isSpace = false;
    if (text == "." && out.previous() == ")")
      out.gap.when = Break::ToFill;
    bool closes = text == ")" || text == "]" || text == "}";
    if (closes) {
      out.gap = {Break::Never, false, 0};
      out.close();
    }
    out.write();
    out.gap.isSpace = !isTightAfter(text, rule);
    out.gap.when = chanceAfter(text, rule);
    // A heading's further lines stand apart from the body below them.
    if (text == "(" || text == "[" || text == "{")
      out.openBeforeGap(is<P::ParamsContext, P::StatementContext>(rule) ? indentStep : 0);
  }

  /// Operands with operators between them, of which those that bind least end a line first.
  void operators(Children parts) {
    if (parts.size() == 1)
      return visit(parts[0]);
    int lowest = std::numeric_limits<int>::max();
    for (size_t i = 1; i < parts.size(); i += 2)
      lowest = std::min(lowest, precedenceOf(parts[i]->getText()));
    out.open();
    size_t first = 0;
    for (size_t i = 1; i < parts.size(); i += 2) {
      if (precedenceOf(parts[i]->getText()) != lowest)
        continue;
      operators(parts.subspan(first, i - first));
      out.gap.when = Break::ToFill;
      visit(parts[i]);
      first = i + 1;
    }
    operators(parts.subspan(first));
    out.close();
  }

  static Children operandsOf(P::OperatorsContext &chain) {
    return Children(chain.children)
        .first(chain.children.size() - (chain.yes     ? 4
                                        : chain.value ? 2
                                                      : 0));
  }

  void expression(P::OperatorsContext &whole) {
    if (!whole.yes && !whole.value)
      return operators(whole.children);
    out.open();
    ParseTree *rest = &whole;
    // In `a ? b : c ? d : e`, each choice gets a line.
    for (auto *chain = &whole; chain && chain->yes;
         chain = dynamic_cast<P::OperatorsContext *>(rest)) {
      out.open();
      operators(operandsOf(*chain));
      out.gap.when = Break::ToFill;
      out.write();
      visit(chain->yes);
      out.close();
      out.gap.when = Break::Together;
      out.write();
      rest = chain->no;
    }
    if (whole.value) {
      operators(operandsOf(whole));
      all(Children(whole.children).last(2));
    } else {
      visit(rest);
    }
    out.close();
  }

  /// From `{` to `}`, whose indents count from the group that is open.
  void body(Children items, Break when) {
    out.gap = {Break::Never, true, 0};
    out.write();
    for (ParseTree *item : items) {
      startLine(indentStep, when);
      out.keepsFirstBlankLine = item != items.front();
      visit(item);
    }
    startLine(0, items.empty() ? Break::Never : when);
    out.gap.isSpace = out.keepsFirstBlankLine = !items.empty();
    out.keepsLastBlankLine = false;
    out.write();
  }

  void block(P::BlockContext &rule) {
    Children items = Children(rule.children).subspan(1, rule.children.size() - 2);
    bool mayShareLine =
        !is<P::StatementContext>(rule.parent) && items.size() == 1 && isSimple(rule.statement(0));
    body(items, mayShareLine ? Break::Together : Break::Always);
  }

  /// Each part, such as `else` and its body, is a group inside the statement's.
  void statement(P::StatementContext &rule) {
    out.open();
    out.open();
    for (ParseTree *child : rule.children) {
      std::string text = textOf(child);
      if (text == "else" || text == "catch" || (text == "while" && child != rule.children[0])) {
        bool followsBlock = out.previous() == "}";
        out.close();
        out.gap = {followsBlock ? Break::Never : Break::Always, true, 0};
        out.open();
      }
      bool isElseIf = out.previous() == "else" && is<P::IfContext>(child);
      if (is<P::StatementContext>(child) && !isElseIf)
        out.gap =
            is<P::BlockStatementContext>(child) ? Gap{Break::Never, true, 0} : Gap{Break::Together};
      if (is<P::BlockStatementContext>(child))
        visit(child->children[0]);
      else
        visit(child);
    }
    out.close();
    out.close();
  }

  /// Annotations share the line only if all of the declaration does.
  void declaration(ParseTree *rule) {
    out.open();
    Children parts = rule->children;
    bool isClass = is<P::ClassDeclContext>(rule);
    for (size_t i = 0; i < parts.size(); ++i) {
      std::string text = textOf(parts[i]);
      if (text == "{") {
        size_t count = static_cast<P::ClassDeclContext *>(rule)->member().size();
        body(parts.subspan(i + 1, count), Break::Always);
        i += count + 1;
        continue;
      }
      if (text == "extends" || text == "implements")
        out.gap = {Break::ToFill, true, 2 * indentStep};
      else if (i + 1 < parts.size() && is<P::ParamsContext>(parts[i + 1]) && i > 0 &&
               is<P::TypeContext>(parts[i - 1]))
        out.gap = {Break::Reluctantly, true, 0};
      visit(parts[i]);
      if (is<P::ModifierContext>(parts[i]) && is<P::AnnotationContext>(parts[i]->children[0]))
        out.gap = {isClass ? Break::Always : Break::Together, true, 0};
    }
    out.close();
  }

  TokenWriter out;
};

/// All tokens, each with a blank after it. A long list of numbers counts as its parts.
std::string wordsOf(antlr4::TokenStream &tokens) {
  std::string words;
  for (size_t i = 0; i < tokens.size(); ++i) {
    antlr4::Token *token = tokens.get(i);
    std::string text = token->getText();
    if (token->getType() != P::Numbers) {
      words += text + " ";
      continue;
    }
    for (std::string &item : splitNumbers(text)) {
      if (item.ends_with(','))
        item.insert(item.size() - 1, " ");
      if (item.starts_with('-') || item.starts_with('+'))
        item.insert(1, " ");
      words += item + " ";
    }
  }
  return words;
}

} // namespace

std::optional<std::string> format(const std::string &file, std::string_view text,
                                  Diagnostics &errors) {
  std::string formatted;
  std::string before;
  if (!parse(file, text, errors, [&](P::ProgramContext &program, antlr4::TokenStream &tokens) {
        formatted = Formatter(tokens).program(program);
        before = wordsOf(tokens);
      }))
    return std::nullopt;
  if (formatted == text)
    return formatted;
  // The result is about to replace someone's work.
  Diagnostics ignored;
  std::string after;
  parse(file, formatted, ignored,
        [&](P::ProgramContext &, antlr4::TokenStream &tokens) { after = wordsOf(tokens); });
  if (after == before)
    return formatted;
  errors.push_back(
      {rt::ErrorCode::Internal, "formatting would change this program", {file, "", 1, 1, 1, 1}});
  return std::nullopt;
}

} // namespace oblea::ast
