// The one layout of a program. It follows from the tokens, the comments and the blank lines
// between statements, and from nothing else that was typed.
#pragma once

#include "mlir-dialects/Diagnostic.h"

namespace oblea::ast {

/// Takes text as `parse` does. Gives nothing after reporting at least one error.
std::optional<std::string> format(const std::string &file, std::string_view text,
                                  Diagnostics &errors);

} // namespace oblea::ast
