#include "frontend/syntax/Advice.h"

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
    return "there are no exceptions; stop with assert false : \"message\";";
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

/// Whether the innermost bracket that is open at `culprit` is a subscript's.
bool isInSubscript(antlr4::TokenStream &tokens, size_t first, size_t culprit) {
  int closed = 0;
  for (size_t i = culprit - 1; i > first; --i) {
    std::string text = textAt(tokens, i);
    if (text == ")" || text == "]") {
      ++closed;
    } else if ((text == "(" || text == "[") && closed-- == 0) {
      // An array literal follows an operator or a separator instead.
      return text == "[" && textAt(tokens, i - 1).find_first_of("=([,?:>") == std::string::npos;
    }
  }
  return false;
}

std::string adviceForExpression(antlr4::TokenStream &tokens, size_t first, size_t culprit) {
  if (culprit == first)
    return "";
  std::string found = textAt(tokens, culprit);
  if (found == "*" && textAt(tokens, culprit - 1) == "*")
    return "there is no **; use t.pow(y), or Math.pow(x, y) for scalars";
  // On a later line, it is an annotation after a missing semicolon.
  if (found == "@" && tokens.get(culprit - 1)->getLine() == tokens.get(culprit)->getLine())
    return "for a matrix product, use a.matmul(b)";
  if (found == ":" && culprit > first + 1 && textAt(tokens, culprit - 2) == "lambda")
    return "a lambda is written as in (Tensor<float32> x) -> x.sum()";
  if ((found == ":" || found == ",") && isInSubscript(tokens, first, culprit))
    return "[] takes one index; a tensor has get2(i, j), index(axis, i) and "
           "slice(axis, start, stop)";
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
