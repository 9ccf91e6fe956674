// A tree for a text that is being typed: it closes what is left open at the end of a line, and
// leaves out the statements that still do not parse. All else keeps its line and its column.
#pragma once

#include "frontend/syntax/Parser.h"

namespace oblea::ast {

struct Mended {
  /// Null if it cannot be mended.
  std::unique_ptr<Tree> tree;
  /// These two are of the text as it was given.
  Diagnostics errors;
  std::vector<Word> words;
  std::vector<Word> leftOut;
};

Mended parseAndMend(const std::string &file, std::string_view text);

} // namespace oblea::ast
