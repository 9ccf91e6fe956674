#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/system/Embedding.h"

namespace oblea {

/// Sets up a new context for our IR.
inline mlir::MLIRContext &prepareContext(mlir::MLIRContext &context) {
  context.loadDialect<ir::ObleaDialect>();
  // MLIR would print what it finds wrong. Every such failure is also reported as an error of ours.
  if (rt::isEmbedded)
    context.getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  return context;
}

} // namespace oblea
