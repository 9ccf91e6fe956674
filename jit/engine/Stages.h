// Runs the pipeline's passes on the DAG of a call, and on the code that its plan needs.
#pragma once

#include "jit/engine/Options.h"
#include "passes/Pipeline.h"

namespace oblea {

/// Failures go through `rt::fail`.
class Stages {
public:
  explicit Stages(const EngineOptions &options) : options(options) {}

  /// MLIR never frees a type or an attribute, so DAGs get a context of their own. This replaces it
  /// when it has seen enough of them, so no earlier module may be left.
  mlir::OwningOpRef<mlir::ModuleOp> newModule();

  /// Plans the DAG of `call`, which it adds to the module; or, if that is null, the module's own.
  /// Fails with null, and with no error if the call has `missingStatics`.
  ir::DagOp plan(mlir::ModuleOp module, const Environment::Call *call);
  /// What the last DAG names.
  const Imports &imports() const { return environment.imports; }

  /// Gives the code in the LLVM dialect, or fails with null.
  mlir::OwningOpRef<mlir::ModuleOp> lower(const CodeRequest &request, Target target);

private:
  /// What the managers below were set up for.
  struct Setup {
    FusionOptions fusion;
    Stage emit = Stage::None;

    bool operator==(const Setup &) const = default;
  };

  bool run(mlir::PassManager &passes, mlir::ModuleOp module);

  const EngineOptions &options;
  Environment environment;
  std::unique_ptr<mlir::MLIRContext> context;
  size_t contextLoad = 0;
  bool hasDumped = false;
  Setup setup;
  std::optional<mlir::PassManager> planning;
  std::optional<mlir::PassManager> cpuCode;
  std::optional<mlir::PassManager> gpuCode;
};

} // namespace oblea
