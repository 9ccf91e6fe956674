// The result of each request, in the protocol's form.
#pragma once

#include "tools/oblea/lsp/Workspace.h"

namespace oblea::driver::lsp {

using Json = llvm::json::Value;

struct Question {
  Workspace &workspace;
  Document &document;
  /// The start of the text, if the request has none.
  protocol::Position position;
};

// Cursor.cpp
Json hover(const Question &question);
Json definition(const Question &question);
Json completion(const Question &question);
Json signatureHelp(const Question &question);

// WholeFile.cpp
Json diagnostics(const Question &question);
Json symbols(const Question &question);
Json formatting(const Question &question);

} // namespace oblea::driver::lsp
