// Hands a file's tokens to `Lines` in order, with the comments and blank lines between them.
#pragma once

#include "frontend/syntax/Lines.h"

#include <antlr4-runtime.h>

namespace oblea::ast {

class TokenWriter {
public:
  explicit TokenWriter(antlr4::TokenStream &tokens) : tokens(tokens) {}

  /// The gap before the next token, which the caller may change until it writes or opens something.
  Gap gap{Break::Always, false, 0};
  /// Whether a blank line in that gap stays, before and after its comments.
  bool keepsFirstBlankLine = false;
  bool keepsLastBlankLine = false;

  void write();
  /// A group that starts at the next token, or one that has the gap before that too.
  void open();
  void openBeforeGap(int deeper) { lines.open(deeper); }
  void close() { lines.close(); }
  /// Writes the comments at the end of the file.
  std::string finish();

  const std::string &previous() const { return last; }
  std::string next() const { return tokens.get(position)->getText(); }

private:
  void writeGap();
  void writeNumbers(const std::string &list);

  antlr4::TokenStream &tokens;
  Lines lines;
  size_t position = 0;
  /// Of the last token: its text, and the offset of what follows it.
  std::string last;
  size_t end = 0;
  bool isGapWritten = false;
};

/// The items of a `Numbers` token, with their commas and without blanks.
std::vector<std::string> splitNumbers(std::string_view list);

} // namespace oblea::ast
