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
  /// What the last input found under the names that it may change, so that taking it back costs
  /// no more in a long session. An empty entry stands for a name that was free.
  struct Before {
    llvm::MapVector<StringRef, check::ClassDecl *> classes;
    llvm::MapVector<StringRef, SmallVector<const ast::Node *, 1>> functions;
    llvm::MapVector<StringRef, std::optional<check::Variable>> variables;
    std::string package;
    size_t imports;
    size_t statements;
    check::Program::Mark mark;
  } before{};
  void remember(const ast::Node &root, check::Program::Mark mark);
  /// Declarations that were checked again, under a new identity.
  std::deque<ast::Node> copies;
};

} // namespace oblea
