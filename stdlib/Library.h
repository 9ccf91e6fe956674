#pragma once

#include "frontend/syntax/Ast.h"

namespace oblea {

/// The files of `stdlib/`. The build generates the definition with `oblea-embed`.
std::span<const ast::LibraryFile> libraryFiles();

} // namespace oblea
