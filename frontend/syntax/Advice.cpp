#include "frontend/syntax/Advice.h"

#include "frontend/syntax/CheckedLexer.h"

#include <Token.h>
#include <TokenStream.h>

namespace oblea::ast {
namespace {

std::string textAt(antlr4::TokenStream &tokens, size_t index) {
  return index < tokens.size() ? tokens.get(index)->getText() : "";
}

std::string adviceForStatement(antlr4::TokenStream &tokens, size_t first, size_t culprit) {
  std::string start = textAt(tokens, first);
  std::string found = textAt(tokens, culprit);
  if (start == "switch")
    return "there is no switch; use if and else";
  if (start == "enum")
    return "there are no enums; use static final fields";
  if (start == "throw")
    return "raise an error with assert false : \"message\";";
  if (start == "except" || start == "catch" || start == "try")
    return "errors are caught as in try { ... } catch (Error e) { ... }";
  if (start == "class" || start == "interface")
    return found == start ? "classes are declared at the top level" : "";
  if (start == "def")
    return "a function is declared as in float32 f(Tensor<float32> x) { return x.sum(); }";
  if (start == "for" && culprit == first + 1)
    return "a loop is written as in for (int64 i = 0; i < n; i++) { ... }";
  if (start == "import" && found == "as")
    return "an import cannot be renamed; Tensor, Math and Random need none";
  // A `#` that marks a type or a value stands right before it.
  if (start == "#" && culprit > first &&
      tokens.get(first + 1)->getStartIndex() > tokens.get(first)->getStopIndex() + 1)
    return "comments start with //";
  return "";
}

std::string adviceForExpression(antlr4::TokenStream &tokens, size_t first, size_t culprit) {
  if (culprit == first)
    return "";
  for (size_t i = first + 1; i <= culprit; ++i) {
    std::string before = textAt(tokens, i - 1);
    if (before == "lambda" &&
        (textAt(tokens, i) == ":" || tokens.get(i)->getType() == ObleaLexer::Name))
      return "a lambda is written as in (Tensor<float32> x) -> x.sum()";
    if (textAt(tokens, i) == "@" && tokens.get(i - 1)->getLine() < tokens.get(i)->getLine() &&
        endsValue(*tokens.get(i - 1)))
      return "'@' reads as a matrix product here; is a ';' missing before the annotation?";
  }
  return "";
}

} // namespace

std::string adviceFor(antlr4::TokenStream &tokens, size_t culprit) {
  size_t first = culprit;
  while (first > 0 && textAt(tokens, first - 1).find_first_of(";{}") != 0)
    --first;
  std::string advice = adviceForStatement(tokens, first, culprit);
  return advice.empty() ? adviceForExpression(tokens, first, culprit) : advice;
}

} // namespace oblea::ast
