// Gathers the lines of one input of the REPL, and knows when it is complete.
#pragma once

#include "frontend/Sources.h"

namespace oblea::driver {

class InputText {
public:
  void addLine(llvm::StringRef line);
  /// False inside brackets or a comment, after an operator, and after a head that lacks its body.
  bool isComplete() const;
  std::string take();

private:
  std::string text;
  /// Kept line by line, so that a long class is not read again from its start after each line.
  int64_t openBrackets = 0;
  bool inComment = false;
};

/// Like `Sources::parseText`, but the final semicolon is optional.
const ast::Node *parseInput(Sources &sources, const std::string &name, const std::string &text,
                            Diagnostics &errors);

} // namespace oblea::driver
