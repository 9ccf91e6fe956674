// What the passes are given besides the IR. The engine fills this in from the running program, and
// `oblea-opt` has them find everything in the text.
#pragma once

#include "passes/host/HostProgram.h"
#include "passes/loops/CodeRequest.h"
#include "passes/program/Imports.h"
#include "passes/scalar/ScalarEmitter.h"

namespace oblea {

struct Environment {
  /// The LLVM processor of this name, or this machine's. Fails through `rt::fail`.
  std::function<std::optional<CpuTarget>(StringRef name)> findCpu;
  /// Calls `use` with a program that can run a module's host code, as static initializers need.
  std::function<bool(mlir::ModuleOp, llvm::function_ref<bool(host::HostProgram &)> use)>
      withProgram;

  // The engine's alone.

  /// The check goes by this table, and looks only at the ops after `lastChecked`.
  mlir::SymbolTable *symbols = nullptr;
  Operation *lastChecked = nullptr;

  /// A call with real arguments, in a program that has an MLIR context of its own.
  struct Call {
    ProgramView &program;
    Operation *function;
    rt::PlanRequest &request;
  };
  const Call *call = nullptr;
  /// What the DAG of that call names.
  Imports imports;

  /// The one piece of code to lower. The engine finds most of a plan's in its caches.
  const CodeRequest *missingCode = nullptr;
};

} // namespace oblea
