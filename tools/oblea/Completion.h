// What Tab offers in the REPL.
#pragma once

#include "frontend/Frontend.h"
#include "tools/oblea/LineEditor.h"

namespace oblea::driver {

/// Commands, their stages and files, or the names and members that fit the end of `line`.
Completion complete(Frontend &frontend, StringRef line);

} // namespace oblea::driver
