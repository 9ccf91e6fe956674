// From the graph of a `.uir` program to the DAG that Oblea's own functions become.
#pragma once

#include "frontend/uir/Program.h"
#include "mlir-dialects/Dialect.h"

namespace oblea::uir {

/// What one plan is to do. Nothing else is evaluated, so nothing else can fault.
struct Request {
  /// Checked in order, each after the faults in what it depends on.
  ArrayRef<Assertion> assertions;
  /// The arrays whose last versions are wanted. Their faults are checked after the assertions.
  ArrayRef<size_t> arrays;
};

/// The plan's arguments are the `contents` of all the program's arrays, and then a flat tensor for
/// each wanted array to be assigned to. A failed assertion raises `Assert`, with its name.
ir::DagOp lower(const Program &program, const Request &request, mlir::ModuleOp into);

} // namespace oblea::uir
