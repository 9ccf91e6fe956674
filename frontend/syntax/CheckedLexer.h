// Checks tokens as the parser asks for them, so that a limit is met before the rest is in memory.
#pragma once

#include "frontend/syntax/Parser.h"
#include "grammar/ObleaLexer.h"

namespace oblea::ast {

/// Thrown through the parser, which is of no use afterwards.
struct LimitReached {
  Range range;
  std::string message;
};

constexpr size_t mostSyntaxErrors = 1000;
LimitReached tooManyErrors(antlr4::Token *token);

/// 1 for an opening bracket, and -1 for a closing one.
int bracketStep(const std::string &text);
/// Whether it can be the last token of an operand.
bool endsValue(const antlr4::Token &token);

/// Throws `LimitReached` at brackets that are too deep to parse.
class CheckedLexer : public ObleaLexer {
public:
  CheckedLexer(const std::string &file, antlr4::CharStream &input);

  std::unique_ptr<antlr4::Token> nextToken() override;

  /// The tokens that no rule accepts, the first of each line.
  Diagnostics errors;

private:
  std::unique_ptr<antlr4::Token> readToken();
  /// Null unless a long list of numbers follows.
  std::unique_ptr<antlr4::Token> readNumbers(char closer);

  /// For each open bracket.
  std::vector<bool> areSubscripts;
  bool followsValue = false;
  std::unique_ptr<antlr4::Token> pending;
  const std::string &file;
  int64_t depth = 0;
  size_t angles = 0;
  /// The square brackets in a row.
  size_t squares = 0;
  size_t reportedLine = 0;
};

} // namespace oblea::ast
