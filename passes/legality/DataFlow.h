// Follows data, and references to local objects, through the statements of one function.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea::legality {

/// What may be true of a value. Where nothing is known, `data` is false and `local` is true, so
/// that doubt raises no error and is left to the specializer.
struct Facts {
  /// A float, or a scalar that depends on a float or on a tensor's elements.
  bool data = false;
  /// Refers to an object or array that the transformed function created itself.
  bool local = true;
};

struct FlowObserver {
  /// Gives the facts of the result of a call, a dispatch, a builtin or a field access; sees every
  /// other op without regions too. An op in a loop is seen again as facts grow.
  llvm::function_ref<Facts(Operation *, ArrayRef<Facts> operands)> visit;
  /// A loop whose number of rounds data alone decides: by its test or, if `endless`, by its exits.
  llvm::function_ref<void(ir::LoopOp, bool endless)> loopOnData;
};

/// Returns the facts of the function's result.
Facts traceFlow(ir::FuncOp function, ArrayRef<Facts> arguments, FlowObserver observer);

} // namespace oblea::legality
