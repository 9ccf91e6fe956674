// What `Frontend` keeps beside the checker.
#pragma once

#include "frontend/Frontend.h"
#include "frontend/check/Body.h"

namespace oblea {

struct Frontend::State {
  std::string path;
  check::File *file = nullptr;
  mlir::StringAttr script;

  /// The variables of an interactive session.
  llvm::StringMap<check::Variable> variables;
  /// What the last input found.
  struct Before {
    check::File file;
    llvm::StringMap<check::Variable> variables;
    check::Program::Mark mark;
  } before{};
  /// Declarations that were checked again, under a new identity.
  std::deque<ast::Node> copies;
};

} // namespace oblea
