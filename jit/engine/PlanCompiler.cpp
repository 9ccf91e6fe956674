#include "jit/engine/PlanCompiler.h"

#include "jit/cache/KernelCache.h"
#include "jit/engine/Stages.h"
#include "jit/explain/Report.h"
#include "jit/llvm/PtxCompiler.h"
#include "passes/cpu/Steps.h"
#include "passes/plan/Validator.h"
#include "runtime/system/Counters.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea {

struct PlanCompiler::State {
  ProgramView &program;
  Backend &backend;
  const EngineOptions &options;
  Timings &timings;
  Stages stages;
  KernelCache kernels;
  PtxCompiler ptx;
  std::vector<std::shared_ptr<PlanReport>> reports;
  CodeTaker taker;

  bool addCode(const ExportedPlan &exported) {
    auto findKernel = [&](const CodeRequest &request) {
      auto lower = [&] { return stages.lower(request, Target::Cpu); };
      return taker ? taker(request, lower) : kernels.find(request, lower);
    };
    auto findModule = [&](const CodeRequest &request) {
      return ptx.find(request, [&] { return stages.lower(request, Target::Cuda); });
    };
    bool isLowered =
        options.target != Target::Cpu || cpu::completeSteps(exported, backend.target(), findKernel);
    if (!kernels.finish() || !isLowered)
      return false;
    if (!options.needsPtx())
      return true;
    auto launches = gpu::describeLaunches(exported, ptx.features(), findModule);
    exported.plan->device = options.target == Target::Cuda ? launches : nullptr;
    return launches != nullptr;
  }

  /// `call` is null if the module's DAG comes from another front end.
  std::shared_ptr<const rt::Plan> complete(mlir::ModuleOp module, const Environment::Call *call) {
    ir::DagOp dag = stages.plan(module, call);
    if (!dag)
      return nullptr;
    ExportedPlan exported = exportPlan(dag, stages.imports());
    if (!addCode(exported))
      return nullptr;
    Operation *function = call ? call->function : nullptr;
    if (auto fault = options.verify ? findFault(*exported.plan) : std::nullopt) {
      rt::fail(rt::ErrorCode::Internal, "invalid plan: " + *fault);
      return nullptr;
    }
    auto transformed = dyn_cast_or_null<ir::TransformOp>(function);
    bool isEager =
        transformed && llvm::is_contained({ir::TransformKind::Eager, ir::TransformKind::Unreached},
                                          transformed.getKind());
    if (options.explain && !isEager)
      reports.push_back(
          std::make_shared<PlanReport>(describePlan(program.symbols(), function, dag, exported)));
    rt::counters.plans.add(!isEager);
    rt::counters.allocatedBytes.add(exported.plan->arenaBytes);
    return exported.plan;
  }
};

PlanCompiler::PlanCompiler(ProgramView &program, Backend &backend, const EngineOptions &options,
                           Timings &timings)
    : state(new State{program, backend, options, timings, Stages(options),
                      KernelCache(backend, options, timings), PtxCompiler(options, timings)}) {}

PlanCompiler::~PlanCompiler() = default;

std::vector<std::shared_ptr<PlanReport>> &PlanCompiler::reports() { return state->reports; }

void PlanCompiler::forgetKernels() {
  state->kernels.clear();
  state->ptx.clear();
}

std::shared_ptr<const rt::Plan> PlanCompiler::plan(Operation *function, rt::PlanRequest &request) {
  Timings::Scope timer(state->timings, Timings::Planning);
  request.isForGpu = state->options.needsPtx();
  // Attention needs the shared memory of sm_80.
  request.isOnlyForGpu = (request.isOnlyForGpu || state->options.target == Target::Cuda) &&
                         state->ptx.features().architecture >= gpu::Features::newest;
  Environment::Call call{state->program, function, request};
  return state->complete(*state->stages.newModule(), &call);
}

std::shared_ptr<const rt::Plan> PlanCompiler::plan(Operation *function, rt::PlanRequest &request,
                                                   CodeTaker take) {
  llvm::SaveAndRestore during(state->taker, take);
  return plan(function, request);
}

std::shared_ptr<const rt::Plan> PlanCompiler::plan(llvm::function_ref<void(mlir::ModuleOp)> build) {
  Timings::Scope timer(state->timings, Timings::Planning);
  mlir::OwningOpRef<mlir::ModuleOp> module = state->stages.newModule();
  build(*module);
  return state->complete(*module, nullptr);
}

} // namespace oblea
