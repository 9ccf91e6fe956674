// Our errors as MLIR's diagnostics, which is how passes report them, and back again.
#pragma once

#include "mlir-dialects/Diagnostic.h"
#include "mlir-dialects/Dialect.h"

namespace oblea {

/// A frame of a stack trace: a position, under the name of its function.
Location frameAt(mlir::MLIRContext *context, const rt::Site &site);
/// Chains frames, innermost first.
Location stackOf(mlir::MLIRContext *context, ArrayRef<Location> frames);
/// The frames of such a location. Any other has none.
std::vector<rt::Site> traceOf(Location location);

/// Always gives failure.
LogicalResult report(Location location, rt::ErrorCode code, const Twine &message);
void report(mlir::MLIRContext *context, const Diagnostic &error);
/// Reports `rt::pendingError`, at `fallback` if it has no stack trace.
LogicalResult reportPendingError(Location fallback);

/// What one of those has reported. Any other error of MLIR's is a bug of ours, and so `Internal`.
Diagnostic fromMlir(mlir::Diagnostic &reported);

} // namespace oblea
