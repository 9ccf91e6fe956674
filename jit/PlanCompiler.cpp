#include "jit/PlanCompiler.h"

#include "jit/KernelCache.h"
#include "jit/explain/Report.h"
#include "mlir/IR/Verifier.h"
#include "passes/autodiff/Autodiff.h"
#include "passes/fusion/Fusion.h"
#include "passes/plan/Validator.h"
#include "passes/precision/Casts.h"
#include "runtime/Counters.h"

namespace oblea {

struct PlanCompiler::State {
  ProgramView &program;
  Backend &backend;
  const EngineOptions &options;
  Timings &timings;
  KernelCache kernels;
  std::vector<std::shared_ptr<PlanReport>> reports;

  /// MLIR never frees a type or an attribute, so DAGs get a context of their own, which is replaced
  /// when it has seen enough of them.
  std::unique_ptr<mlir::MLIRContext> context;
  size_t contextLoad = 0;

  mlir::MLIRContext &freshEnoughContext() {
    constexpr size_t mostLoad = 50'000;
    if (!context || contextLoad > mostLoad) {
      context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
      context->loadDialect<ir::ObleaDialect>();
      contextLoad = 0;
    }
    return *context;
  }

  bool reached(ir::DagOp dag, Stage stage, StringRef heading) const {
    if (llvm::raw_ostream *out = options.dumpOf(stage)) {
      *out << "// " << heading << "\n" << dag << "\n";
      out->flush();
    }
    return !options.verify || succeeded(mlir::verify(dag)) ||
           rt::fail(rt::ErrorCode::Internal, "invalid IR: " + heading.str());
  }

  bool transform(Trace &trace) const {
 ir::DagOp dag = *trace.dag;
    if (!reached(dag, Stage::Dag, "The forward DAG"))
      return false;
    if (needsExpansion(dag)) {
      expandGradients(dag);
      if (!reached(dag, Stage::Dag, "After Grad and Vmap"))
        return false;
    }
    trace.casts = insertCasts(dag);
    if (trace.casts && !reached(dag, Stage::Dag, "After Autocast"))
      return false;
    if (!fuse(dag, options.fusion))
      return rt::fail(rt::ErrorCode::Limit, "the kernels would compute more than " +
                                                std::to_string(mostFusedValues) +
                                                " values; Fuse recomputes what Jit would store");
    if (dag.getContract() && options.fusion.all() && failed(verifyContract(dag)))
      return rt::fail(rt::ErrorCode::NotFusible,
                      "this function's gradient or batch cannot be fused; use Jit");
    return reached(dag, Stage::Fused, "After fusion");
  }
};

PlanCompiler::PlanCompiler(ProgramView &program, Backend &backend, const EngineOptions &options,
                           Timings &timings)
    : state(new State{program, backend, options, timings, KernelCache(backend, options, timings)}) {
}

PlanCompiler::~PlanCompiler() = default;

std::vector<std::shared_ptr<PlanReport>> &PlanCompiler::reports() { return state->reports; }

void PlanCompiler::forgetKernels() { state->kernels.clear(); }

std::shared_ptr<const rt::Plan> PlanCompiler::plan(Operation *function, rt::PlanRequest &request) {
  const CpuTarget &target = state->backend.target();
  Timings::Scope timer(state->timings, Timings::Planning);
  std::optional<Trace> trace =
      specialize(state->program, function, request, state->freshEnoughContext());
  state->contextLoad += 10 + (trace ? trace->dag->getBody()->getOperations().size() : 100);
  if (!trace || !state->transform(*trace))
    return nullptr;
  std::optional<PlanOrigins> origins = buildPlan(*trace, state->kernels, target);
  if (!origins)
    return nullptr;
  if (auto fault = state->options.verify ? findFault(*trace->plan) : std::nullopt) {
    rt::fail(rt::ErrorCode::Internal, "invalid plan: " + *fault);
    return nullptr;
  }
  auto transform = dyn_cast<ir::TransformOp>(function);
  bool isEager = transform && llvm::is_contained({ir::TransformKind::Eager, ir::TransformKind::Unreached}, transform.getKind());
  if (state->options.explain && !isEager)
    state->reports.push_back(std::make_shared<PlanReport>(
        describePlan(state->program.symbols(), function, *trace, *origins)));
  rt::counters.plans.add(!isEager);
  rt::counters.allocatedBytes.add(trace->plan->arenaBytes);
  return trace->plan;
}

} // namespace oblea
