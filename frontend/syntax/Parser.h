#pragma once

#include "frontend/syntax/Ast.h"
#include "mlir-dialects/Diagnostic.h"

#include <memory>

namespace oblea::ast {

/// Limits that keep the parser and the checker within their stack.
constexpr size_t deepestBrackets = 256;
constexpr size_t deepestSyntax = 8000;
constexpr size_t longestOperatorChain = 20000;

/// Parses UTF-8 text without a byte order mark. Returns null after reporting at least one error.
std::unique_ptr<Tree> parse(const std::string &file, std::string_view text, Diagnostics &errors);

/// Whether the text ends inside brackets or a comment, so that a prompt should ask for more.
bool isUnfinished(std::string_view text);

} // namespace oblea::ast
