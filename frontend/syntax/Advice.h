// Notes for syntax that people bring from Java and Python, and that Oblea lacks.
#pragma once

#include <cstddef>
#include <string>

namespace antlr4 {
class TokenStream;
} // namespace antlr4

namespace oblea::ast {

/// A note for the syntax error at the token with the index `culprit`, or an empty string.
std::string adviceFor(antlr4::TokenStream &tokens, size_t culprit);

} // namespace oblea::ast
