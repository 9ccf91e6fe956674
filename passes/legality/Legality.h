// Raises the transform errors before anything runs, from the static call graph. It changes nothing.
//
//   oblea.transform @f.fuse = fuse @f
//   oblea.func @f {
//     oblea.builtin "stdout.println"() {effect = "printing"}   =>   error: TRANSFORM_NOT_FUSIBLE
#pragma once

#include "mlir-dialects/Diagnostic.h"
#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Checks the bodies of `transforms`. Tolerates functions that had other errors.
void checkTransforms(mlir::SymbolTable &symbols, ArrayRef<ir::TransformOp> transforms,
                     Diagnostics &errors);

} // namespace oblea
