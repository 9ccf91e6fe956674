#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Code that a step of a plan needs. Whoever is asked lowers it only if its key is new.
struct CodeRequest {
  /// Equal keys mean equal code.
  std::string key;
  /// Writes it into an empty module.
  llvm::function_ref<void(mlir::ModuleOp)> lower;
  /// It is too long to be worth optimizing.
  bool isHuge = false;
  /// Its first run may well take longer on quick code than optimizing would.
  bool runsLong = false;
};

/// Gives a request's code in the LLVM dialect, or fails with null.
using LowerCode = llvm::function_ref<mlir::OwningOpRef<mlir::ModuleOp>()>;

} // namespace oblea
