// What `Frontend` keeps beside the checker.
#pragma once

#include "frontend/Redefinition.h"
#include "frontend/check/Body.h"

namespace oblea {

struct Frontend::State {
  std::string path;
  check::File *file = nullptr;
  mlir::StringAttr script;

  /// The variables of an interactive session.
  llvm::StringMap<check::Variable> variables;
  /// What the last input does to the declarations, and what it found under the names of the
  /// variables that it may change. An empty entry stands for a name that was free.
  std::optional<Redefinition> redefinition;
  llvm::MapVector<StringRef, std::optional<check::Variable>> earlierVariables;
  void beginInput(check::Program &program, const ast::Node &root);
  /// Declarations that were checked again, under a new identity.
  std::deque<ast::Node> copies;
  /// From before an embedder last asked for more code.
  check::Program::Mark beforeAdding{};
  std::vector<std::unique_ptr<ast::Tree>> requests;
};

} // namespace oblea
