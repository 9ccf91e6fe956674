// What `Frontend` keeps beside the checker.
#pragma once

#include "frontend/Redefinition.h"
#include "frontend/check/Body.h"

namespace oblea {

/// Those that are declared, and then those that its annotations add.
inline std::vector<std::string> parameterNames(const ast::Node &function) {
  std::vector<std::string> names;
  for (const ast::Node &param : function.params())
    names.emplace_back(param.text);
  for (StringRef added : check::addedParameters(function))
    names.emplace_back(added);
  return names;
}

struct Frontend::State {
  std::string path;
  check::File *file = nullptr;
  mlir::StringAttr script;
  const ast::Node *found = nullptr;
  /// The name and the text of each.
  std::vector<std::pair<std::string, std::string>> earlierTexts;
  bool isOwn(const ast::Node &declaration) const {
    return earlierTexts.empty() || path == declaration.file;
  }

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
