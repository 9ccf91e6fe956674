// Builds the plan of one call: specialization, Grad, fusion, memory, and the kernels' code.
#pragma once

#include "jit/Backend.h"
#include "passes/specialize/ProgramView.h"
#include "runtime/Callable.h"

namespace oblea {

struct PlanReport;
struct Trace;

class PlanCompiler {
public:
  PlanCompiler(ProgramView &program, Backend &backend, const EngineOptions &options,
               Timings &timings);
  ~PlanCompiler();

  /// `function` is an `oblea.transform`, or an `oblea.func`, which is then treated as under `Jit`.
  /// Fails through `rt::fail`, with null; or with null and `request.missingStatics` set.
  std::shared_ptr<const rt::Plan> plan(Operation *function, rt::PlanRequest &request);
  /// For a front end that builds its DAG itself, in the context that it is given. Fails with null.
  std::shared_ptr<const rt::Plan> plan(llvm::function_ref<Trace(mlir::MLIRContext &)> build);

  /// With `EngineOptions::explain`, the plans of transformed functions so far.
  std::vector<std::shared_ptr<PlanReport>> &reports();

  /// Later plans compile their kernels again, and so dump them again.
  void forgetKernels();

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace oblea
