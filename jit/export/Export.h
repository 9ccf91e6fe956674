// Plans one function ahead of time, for a program that has the runtime but no compiler.
#pragma once

#include "jit/engine/Engine.h"

#include <map>

namespace oblea {

struct ExportRequest {
  mlir::StringAttr function;
  std::vector<std::string> parameters;
  /// What the names in C start with.
  std::string name;
  /// Of the tensor parameters.
  std::vector<Shape> shapes;
  /// For other parameters, by name: an expression that gives the value to plan for.
  std::map<std::string, std::string> values;
};

struct ExportedFiles {
  std::string object;
  std::string header;
};

/// A failure leaves compile errors in the engine or, if there are none, `rt::pendingError`.
std::optional<ExportedFiles> exportFunction(Engine &engine, const ExportRequest &request);

} // namespace oblea
