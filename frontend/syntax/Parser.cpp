// Drives ANTLR, and turns what goes wrong into one located error per statement.
#include "frontend/syntax/Parser.h"

#include "frontend/syntax/Advice.h"
#include "frontend/syntax/CheckedLexer.h"
#include "frontend/syntax/TreeBuilder.h"
#include "runtime/system/Utf8.h"

namespace oblea::ast {
namespace {

using antlr4::Token;

/// ANTLR's own decoding takes 20 bytes for each that it reads.
class Input : public antlr4::ANTLRInputStream {
public:
  explicit Input(std::string_view text) { _data = rt::codePointsOf(text); }
};

/// The generated parser, with bounds on its recursion and on its chains.
class BoundedParser : public ObleaParser {
public:
  using ObleaParser::ObleaParser;

  void enterRule(antlr4::ParserRuleContext *context, size_t state, size_t rule) override {
    // A rule swaps its context for its alternative's, so only parents keep their identity.
    antlr4::tree::ParseTree *parent = context->parent;
    while (!open.empty() && open.back() != parent->parent)
      open.pop_back();
    open.push_back(parent);
    ObleaParser::enterRule(context, state, rule);
    if (open.size() > deepestSyntax)
      throw LimitReached{rangeOf(getCurrentToken()), "this code nests too deeply"};
    // The tree builder adds up the chains that enclose each other; this spares it a huge tree.
    if ((rule == RuleBinaryOp || rule == RuleSuffix) &&
        parent->children.size() > 2 * longestOperatorChain + 8)
      throw LimitReached{rangeOf(static_cast<antlr4::ParserRuleContext *>(parent)->start),
                         chainTooLong()};
  }

private:
  std::vector<antlr4::tree::ParseTree *> open;
};

/// Reports the first error of a statement or member, and resumes after its end.
class StatementRecovery : public antlr4::DefaultErrorStrategy {
public:
  StatementRecovery(const std::string &file, Diagnostics &errors) : file(file), errors(errors) {}

  void sync(antlr4::Parser *) override {}
  Token *recoverInline(antlr4::Parser *parser) override {
    throw antlr4::InputMismatchException(parser);
  }

  void reportError(antlr4::Parser *parser, const antlr4::RecognitionException &error) override {
    if (std::exchange(unwinding, true))
      return;
    culprit = error.getOffendingToken();
    if (reachedEnd)
      return;
    if (errors.size() >= mostSyntaxErrors)
      throw tooManyErrors(culprit);
    reachedEnd = culprit->getType() == Token::EOF;
    bool mismatch = dynamic_cast<const antlr4::InputMismatchException *>(&error) != nullptr;
    report(parser, mismatch ? expectedText(parser) : "");
    std::string advice = adviceFor(*parser->getTokenStream(), culprit->getTokenIndex());
    if (!advice.empty())
      errors.back().note(advice);
  }

  void recover(antlr4::Parser *parser, std::exception_ptr error) override {
    size_t rule = parser->getContext()->getRuleIndex();
    if (rule == ObleaParser::RuleProgram) {
      unwinding = false;
      return;
    }
    if (rule != ObleaParser::RuleStatement && rule != ObleaParser::RuleMember &&
        rule != ObleaParser::RuleItem)
      std::rethrow_exception(error);
    unwinding = false;
    antlr4::TokenStream &tokens = *parser->getTokenStream();
    Token *start = parser->getContext()->getStart();
    skipStatement(tokens, start);
    broken.push_back({start->getTokenIndex(), culprit->getTokenIndex(), tokens.index()});
  }

  std::vector<BrokenStatement> broken;

private:
  static std::string expectedText(antlr4::Parser *parser) {
    std::vector<ssize_t> expected = parser->getExpectedTokens().toList();
    if (expected.size() != 1 || expected[0] < 0)
      return "";
    if (expected[0] == ObleaParser::Name)
      return "a name";
    return parser->getVocabulary().getLiteralName(expected[0]);
  }

  void report(antlr4::Parser *parser, std::string expected) {
    size_t index = culprit->getTokenIndex();
    Token *previous = index ? parser->getTokenStream()->get(index - 1) : culprit;
    bool atEnd = culprit->getType() == Token::EOF;
    std::string found =
        atEnd ? "the end of the input" : "'" + culprit->getText().substr(0, 40) + "'";
    bool endsValue = ast::endsValue(*previous);
    bool onNextLine = atEnd || previous->getLine() < culprit->getLine();
    if (expected.empty() && endsValue && onNextLine && openParentheses(parser) == 0)
      expected = "';'";
    if (expected.empty() && !endsValue && previous != culprit &&
        bracketStep(previous->getText()) >= 0 && previous->getText() != ";" &&
        previous->getText() != "{")
      found += " after '" + previous->getText() + "'";
    // What is missing belongs right after the token before, which may be lines away.
    bool missing = onNextLine && (atEnd || (!expected.empty() && expected != "'}'"));
    Range range = rangeOf(missing ? previous : culprit);
    if (missing)
      range.column = range.endColumn++;
    errors.push_back(
        {rt::ErrorCode::Syntax,
         expected.empty() ? "did not expect " + found : "expected " + expected + " before " + found,
         Node{.file = file.c_str(), .range = range}.site()});
  }

  /// Round and square brackets that are open at the culprit, within its innermost braces.
  int openParentheses(antlr4::Parser *parser) const {
    int depth = 0;
    for (size_t i = culprit->getTokenIndex(); i-- > 0;) {
      std::string text = parser->getTokenStream()->get(i)->getText();
      if (text == ";" || text == "{")
        break;
      depth += text == "}" ? 0 : bracketStep(text);
    }
    return std::max(depth, 0);
  }

  void skipStatement(antlr4::TokenStream &tokens, Token *start) {
    tokens.seek(start->getTokenIndex());
    bool header = start->getText() == "for";
    int braces = 0;
    for (; tokens.LA(1) != Token::EOF; tokens.consume()) {
      Token *token = tokens.LT(1);
      std::string text = token->getText();
      bool past = token->getTokenIndex() >= culprit->getTokenIndex();
      if (past && token != start && braces == 0 && text == "}")
        return;
      braces = std::max(braces + (text == "{") - (text == "}"), 0);
      header = header && text != ")";
      Token *next = tokens.LT(2);
      bool continues = next->getText() == "else" || next->getText() == "catch" ||
                       next->getText() == ")" || next->getText() == ";";
      if (past && braces == 0 && !continues && (text == "}" || (text == ";" && !header))) {
        tokens.consume();
        return;
      }
    }
    reachedEnd = true;
  }

  const std::string &file;
  Diagnostics &errors;
  Token *culprit = nullptr;
  bool unwinding = false;
  bool reachedEnd = false;
};

std::vector<Word> wordsOf(antlr4::TokenStream &tokens) {
  std::vector<Word> words;
  for (size_t i = 0; i < tokens.size(); ++i) {
    Token *token = tokens.get(i);
    size_t type = token->getType();
    bool isWritten = type != Token::EOF && type != ObleaParser::Allocates;
    size_t end = token->getStopIndex() + 1;
    words.push_back({isWritten ? token->getText() : "", isWritten ? token->getStartIndex() : end,
                     end, rangeOf(token), type == ObleaParser::Name, endsValue(*token)});
  }
  return words;
}

std::unique_ptr<Tree> read(const std::string &file, std::string_view text, Diagnostics &errors,
                           const Inspection &inspect, Reading *reading) {
  Input input(text);
  CheckedLexer lexer(file, input);
  antlr4::CommonTokenStream tokens(&lexer);
  Diagnostics found;

  BoundedParser parser(&tokens);
  parser.removeErrorListeners();
  auto recovery = std::make_shared<StatementRecovery>(file, found);
  parser.setErrorHandler(recovery);
  // The grammar needs no calling context to choose, and SLL prediction is several times faster.
  parser.getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(
      antlr4::atn::PredictionMode::SLL);
  std::unique_ptr<Tree> tree;
  // What the parser makes of a stray character or an open string is not worth reporting.
  auto reported = [&]() -> Diagnostics & { return lexer.errors.empty() ? found : lexer.errors; };
  try {
    ObleaParser::ProgramContext *program = parser.program();
    tokens.fill();
    if (reported().empty())
      tree = TreeBuilder(file, found).build(*program);
    if (reported().empty() && inspect)
      inspect(*program, tokens);
    if (reading)
      *reading = {wordsOf(tokens), std::move(recovery->broken)};
  } catch (const LimitReached &limit) {
    reported().push_back({rt::ErrorCode::Limit, limit.message,
                          Node{.file = file.c_str(), .range = limit.range}.site()});
  }
  errors.insert(errors.end(), reported().begin(), reported().end());
  return reported().empty() ? std::move(tree) : nullptr;
}

} // namespace

std::unique_ptr<Tree> parse(const std::string &file, std::string_view text, Diagnostics &errors,
                            Reading *reading) {
  return read(file, text, errors, {}, reading);
}

std::unique_ptr<Tree> parse(const std::string &file, std::string_view text, Diagnostics &errors,
                            const Inspection &inspect) {
  return read(file, text, errors, inspect, nullptr);
}

bool isUnfinished(std::string_view text) {
  antlr4::ANTLRInputStream input(text.data(), text.size());
  ObleaLexer lexer(&input);
  lexer.removeErrorListeners();
  int depth = 0;
  bool annotated = false;
  bool isTrying = false;
  bool followsValue = false;
  std::string last = ";";
  for (const std::unique_ptr<Token> &token : lexer.getAllTokens()) {
    if (token->getType() == ObleaLexer::OpenString || token->getType() == ObleaLexer::Stray)
      return false;
    if (token->getType() == ObleaLexer::OpenComment)
      return true;
    last = token->getText();
    depth += bracketStep(last);
    annotated = (last == "@" && !followsValue) || (annotated && last != "}" && last != ";");
    followsValue = endsValue(*token);
    isTrying = depth == 0 && (last == "try" || last == "catch") ? last == "try" : isTrying;
  }
  bool dangling = last != "++" && last != "--" &&
                  last.find_first_of("\"0123456789") == std::string::npos &&
                  std::string_view("+-*/%&|^=<>?:,.@").find(last.back()) != std::string_view::npos;
  return depth > 0 || (depth == 0 && (annotated || isTrying || dangling || last == "else"));
}

} // namespace oblea::ast
