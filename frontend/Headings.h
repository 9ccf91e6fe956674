// Declarations as they are written, less their bodies.
#pragma once

#include "frontend/syntax/Ast.h"
#include "llvm/ADT/StringRef.h"

namespace oblea {

/// Of a class, a field or a method, under this name.
std::string headingOf(const ast::Node &declaration, const std::string &name);
std::string writtenParameter(const ast::Node &param);
/// Empty if there is no transform of that name.
llvm::StringRef helpForTransform(llvm::StringRef name);

} // namespace oblea
