// Finds the functions that a call needs compiled, and those among them that are worth tuning.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "llvm/ADT/MapVector.h"

namespace oblea::host {

/// How much a function is asked to be worth. Each level includes the one before.
enum class Heat : uint8_t {
  Unreached,
  Cold,
  /// Called from a hot loop, or recursive.
  Hot,
};

struct Reached {
  Heat heat = Heat::Unreached;
  bool tuned = false;
  /// Small, and calls no host code.
  bool inlinable = false;
};

/// What host code runs for a symbol: an `oblea.func`, or a transform that needs a plan.
Operation *resolveCallee(mlir::SymbolTable &symbols, mlir::StringAttr name);

/// A loop that prints or runs a plan on every turn spends its time there, and is not hot.
bool isHotLoop(mlir::SymbolTable &symbols, ir::LoopOp loop);

/// `root` and what it calls directly, leaving out what `compiled` says needs no new code.
llvm::MapVector<Operation *, Reached> reach(mlir::SymbolTable &symbols, Operation *root, Heat heat,
                                            llvm::function_ref<Heat(Operation *)> compiled);

} // namespace oblea::host
