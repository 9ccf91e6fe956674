// Makes the plan of one call ready to run: takes it through the pipeline, and finds its code.
#pragma once

#include "jit/llvm/Backend.h"
#include "passes/loops/CodeRequest.h"
#include "passes/program/ProgramView.h"
#include "runtime/plan/Callable.h"

namespace oblea {

struct PlanReport;

class PlanCompiler {
public:
  PlanCompiler(ProgramView &program, Backend &backend, const EngineOptions &options,
               Timings &timings);
  ~PlanCompiler();

  /// `function` is an `oblea.transform`, or an `oblea.func`, which is then treated as under `Jit`.
  /// Fails through `rt::fail`, with null; or with null and `request.missingStatics` set.
  std::shared_ptr<const rt::Plan> plan(Operation *function, rt::PlanRequest &request);
  /// Gives the code of each kernel to `take`, and compiles none.
  using CodeTaker =
      llvm::function_ref<std::shared_ptr<const rt::KernelCode>(const CodeRequest &, LowerCode)>;
  std::shared_ptr<const rt::Plan> plan(Operation *function, rt::PlanRequest &request,
                                       CodeTaker take);
  /// For a front end that adds its DAG to an empty module itself. Fails with null.
  std::shared_ptr<const rt::Plan> plan(llvm::function_ref<void(mlir::ModuleOp)> build);

  /// With `EngineOptions::explain`, the plans of transformed functions so far.
  std::vector<std::shared_ptr<PlanReport>> &reports();

  /// Later plans compile their kernels again, and so dump them again.
  void forgetKernels();

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace oblea
