#include "frontend/syntax/CheckedLexer.h"

#include "grammar/ObleaParser.h"

#include "frontend/syntax/Numbers.h"
#include "frontend/syntax/TreeBuilder.h"

namespace oblea::ast {

static std::string describeStray(const std::string &text) {
  if (text == "'" || text == "\u2018" || text == "\u2019")
    return "strings take double quotes";
  if (text == "\u201C" || text == "\u201D")
    return "strings take straight double quotes, not typographic ones";
  if (text < " " || text == "\x7F")
    return "a control character cannot stand here";
  bool invisible = text == "\u00A0" || (text >= "\u2000" && text <= "\u200F") || text == "\u202F" ||
                   text == "\u3000" || text == "\uFEFF";
  return invisible ? "this is a no-break or other special space; replace it with a plain one"
                   : "the character '" + text + "' cannot stand here";
}

int bracketStep(const std::string &text) {
  return text == "(" || text == "[" || text == "{"   ? 1
         : text == ")" || text == "]" || text == "}" ? -1
                                                     : 0;
}

CheckedLexer::CheckedLexer(const std::string &file, antlr4::CharStream &input)
    : ObleaLexer(&input), file(file) {
  removeErrorListeners();
}

bool endsValue(const antlr4::Token &token) {
  size_t kind = token.getType();
  std::string text = token.getText();
  return kind == ObleaLexer::Name || kind == ObleaLexer::Integer || kind == ObleaLexer::Real ||
         kind == ObleaLexer::String || text == ")" || text == "]";
}

/// Whether the text ahead is `(...)[`.
static bool startsItemType(antlr4::CharStream &input) {
  int64_t open = 0;
  bool isClosed = false;
  for (ssize_t ahead = 1;; ++ahead) {
    size_t next = input.LA(ahead);
    if (next == ' ' || next == '\t' || next == '\r' || next == '\n')
      continue;
    if (isClosed || next == antlr4::Token::EOF || next == ';' || (open == 0 && next != '('))
      return isClosed && next == '[';
    open += (next == '(') - (next == ')');
    isClosed = open == 0;
  }
}

std::unique_ptr<antlr4::Token> CheckedLexer::readNumbers(char closer) {
  size_t length = lengthOfNumbers(*_input, closer);
  if (length == 0)
    return nullptr;
  size_t start = _input->index();
  size_t line = getLine();
  size_t column = getCharPositionInLine();
  std::string text(length, ' ');
  for (char &letter : text) {
    letter = static_cast<char>(_input->LA(1));
    getInterpreter<antlr4::atn::LexerATNSimulator>()->consume(_input);
  }
  return _factory->create({this, _input}, ObleaParser::Numbers, text, channel, start,
                          start + length - 1, line, column);
}

/// In `t[i::n]`, `::` is two colons and no reference to a method.
std::unique_ptr<antlr4::Token> CheckedLexer::readToken() {
  if (pending)
    return std::move(pending);
  std::unique_ptr<antlr4::Token> token = ObleaLexer::nextToken();
  std::string text = token->getText();
  if (bracketStep(text) > 0)
    areSubscripts.push_back(text == "[" && followsValue);
  else if (bracketStep(text) < 0 && !areSubscripts.empty())
    areSubscripts.pop_back();
  if (text == "{" || (text == "[" && !followsValue))
    pending = readNumbers(text == "{" ? '}' : ']');
  followsValue = endsValue(*token);
  if ((text == "heap" || text == "stack") && startsItemType(*_input))
    pending = _factory->create({this, _input}, ObleaParser::Allocates, " ", channel,
                               token->getStopIndex(), token->getStopIndex(), token->getLine(),
                               token->getCharPositionInLine() + text.size());
  if (text != "::" || areSubscripts.empty() || !areSubscripts.back())
    return token;
  auto colonAt = [&](size_t offset) {
    size_t start = token->getStartIndex() + offset;
    return _factory->create({this, _input}, Colon, ":", channel, start, start, token->getLine(),
                            token->getCharPositionInLine() + offset);
  };
  pending = colonAt(1);
  return colonAt(0);
}

std::unique_ptr<antlr4::Token> CheckedLexer::nextToken() {
  std::unique_ptr<antlr4::Token> token = readToken();
  size_t kind = token->getType();
  std::string text = kind == ObleaParser::Numbers ? "" : token->getText();
  std::string problem = kind == OpenString    ? "this string has no closing quote"
                        : kind == OpenComment ? "this comment has no closing '*/'"
                        : kind == Stray       ? describeStray(text)
                                              : "";
  if (!problem.empty() && std::exchange(reportedLine, token->getLine()) != token->getLine())
    errors.push_back({rt::ErrorCode::Syntax, std::move(problem),
                      Node{.file = file.c_str(), .range = rangeOf(token.get())}.site()});
  if (errors.size() > mostSyntaxErrors)
    throw tooManyErrors(token.get());

  depth = std::max<int64_t>(depth + bracketStep(text), 0);
  // Only a type has `<` after `<` with nothing but names and commas between them.
  bool inType = kind == Name || kind == ScalarType || text == ",";
  angles = text == "<" ? angles + 1 : inType ? angles : 0;
  if (std::cmp_greater(depth, deepestBrackets) || angles > deepestBrackets)
    throw LimitReached{rangeOf(token.get()),
                       "brackets nest at most " + std::to_string(deepestBrackets) + " deep"};
  squares = text == "[" || text == "]" ? squares + 1 : 0;
  if (squares > 4 * deepestBrackets)
    throw LimitReached{rangeOf(token.get()), "this array type has too many dimensions"};
  return token;
}

LimitReached tooManyErrors(antlr4::Token *token) {
  return {rangeOf(token),
          "reading stops after " + std::to_string(mostSyntaxErrors) + " syntax errors"};
}

} // namespace oblea::ast
