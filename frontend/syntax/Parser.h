#pragma once

#include "frontend/syntax/Ast.h"
#include "mlir-dialects/Diagnostic.h"

#include <memory>

namespace oblea::ast {

/// Limits that keep the parser and the checker within their stack.
constexpr size_t deepestBrackets = 256;
constexpr size_t deepestSyntax = 8000;
constexpr size_t longestOperatorChain = 20000;

/// A token. Its offsets count code points.
struct Word {
  std::string text;
  size_t begin;
  size_t end;
  Range range;
  bool isName;
  /// It can be the last of an operand.
  bool endsValue;
};

/// As positions among the words: its first, the one that did not fit, and where reading went on.
struct BrokenStatement {
  size_t first;
  size_t culprit;
  size_t end;
};

/// What an editor needs, also of a text with errors. It stays empty at a limit.
struct Reading {
  /// The last has no text, and stands for the end.
  std::vector<Word> words;
  std::vector<BrokenStatement> broken;
};

/// Parses UTF-8 text without a byte order mark. Returns null after reporting at least one error.
std::unique_ptr<Tree> parse(const std::string &file, std::string_view text, Diagnostics &errors,
                            Reading *reading = nullptr);

/// Whether the text ends inside brackets or a comment, so that a prompt should ask for more.
bool isUnfinished(std::string_view text);

} // namespace oblea::ast
