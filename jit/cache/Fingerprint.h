#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Bytes that are equal for two modules only if the modules are, locations aside. Unlike MLIR's own
/// fingerprint it holds no address, so it means the same in another process, and it takes far less
/// time than printing.
std::string fingerprintOf(mlir::ModuleOp module);

} // namespace oblea
