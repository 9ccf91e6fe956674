// What host code links against in the running program, and how its functions are called.
#pragma once

#include "passes/program/ProgramView.h"
#include "runtime/plan/Callable.h"

namespace oblea::host {

/// A lowered function takes the stack limit, a slot for its result if it has one, and then its
/// parameters, borrowed. It returns false after `rt::fail`. This is one that has neither.
using Procedure = bool (*)(uintptr_t stackLimit);

/// Everything that these return lives at least as long as the code that asked for it.
class HostProgram : public ProgramView {
public:
  virtual rt::Callable &callableOf(ir::TransformOp transform) = 0;
  /// Immortal objects: a string, and the value of a function that captures nothing.
  virtual rt::Object &stringOf(mlir::StringAttr text) = 0;
  virtual rt::Object &closureOf(ir::ClassOp of) = 0;
  /// As `rt::TypeInfo::mayBeCyclic`. No code that asked is run after the answer has changed.
  virtual bool mayBeCyclic(Type type) = 0;
  /// The index into `rt::TypeInfo::methods`. A call in a hot loop asks for tuned code.
  virtual int64_t selectorOf(mlir::StringAttr name, bool hot) = 0;
  /// Holds the function's address by the time that any caller runs.
  virtual void *&cellOf(Operation *function) = 0;
};

} // namespace oblea::host
