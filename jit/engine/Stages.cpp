#include "jit/engine/Stages.h"

#include "jit/engine/Context.h"
#include "jit/engine/Dumps.h"
#include "mlir-dialects/Reporting.h"
#include "passes/rules/Rules.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea {

/// Roughly how many types and attributes a DAG has left in its context.
static size_t loadOf(ir::DagOp dag) {
  constexpr size_t bytesPerAttribute = 256;
  size_t load = dag.getBody()->getOperations().size();
  for (mlir::ArrayAttr list : {dag.getInputsAttr(), dag.getPrologueAttr(), dag.getValuesAttr()})
    load += list ? list.size() : 0;
  for (ir::InputAttr input : ir::itemsOf<ir::InputAttr>(dag.getInputsAttr()))
    load += input.getTable() ? input.getTable().getRawData().size() / bytesPerAttribute : 0;
  for (ir::ValueAttr value : ir::itemsOf<ir::ValueAttr>(dag.getValuesAttr()))
    load += value.getText() ? value.getText().size() / bytesPerAttribute : 0;
  return load;
}

namespace {

/// Counts before the later stages erase most of the DAG.
class LoadCounter : public mlir::PassInstrumentation {
public:
  explicit LoadCounter(size_t &load) : load(load) {}

  void runAfterPass(mlir::Pass *, Operation *op) override {
    if (auto module = dyn_cast<mlir::ModuleOp>(op))
      for (ir::DagOp dag : module.getOps<ir::DagOp>())
        load += loadOf(dag);
  }

private:
  size_t &load;
};

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> Stages::newModule() {
  constexpr size_t mostLoad = 50'000;
  if (!context || contextLoad > mostLoad) {
    planning.reset();
    cpuCode.reset();
    gpuCode.reset();
    mlir::DialectRegistry registry;
    registerRules(registry);
    context = std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
    prepareContext(*context);
    contextLoad = 0;
  }
  return mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
}

bool Stages::run(mlir::PassManager &passes, mlir::ModuleOp module) {
  bool isFirst = true;
  mlir::ScopedDiagnosticHandler keepFirst(context.get(), [&](mlir::Diagnostic &reported) {
    if (reported.getSeverity() != mlir::DiagnosticSeverity::Error || !std::exchange(isFirst, false))
      return;
    Diagnostic error = fromMlir(reported);
    rt::fail(error.code, std::move(error.message));
    llvm::for_each(traceOf(reported.getLocation()), rt::addFrame);
  });
  passes.enableVerifier(options.verify);
  return succeeded(passes.run(module));
}

ir::DagOp Stages::plan(mlir::ModuleOp module, const Environment::Call *call) {
  Setup wanted{options.fusion, options.emit};
  wanted.fusion.forGpu = options.needsPtx();
  if (!planning || setup != wanted) {
    setup = wanted;
    addPlanStages(planning.emplace(context.get()), environment, setup.fusion);
    planning->addInstrumentation(std::make_unique<LoadCounter>(contextLoad));
    addDumps(*planning, options, hasDumped);
  }
  environment.imports = {};
  llvm::SaveAndRestore during(environment.call, call);
  bool isPlanned = run(*planning, module);
  contextLoad += isPlanned ? 10 : 110;
  return isPlanned ? *module.getOps<ir::DagOp>().begin() : nullptr;
}

mlir::OwningOpRef<mlir::ModuleOp> Stages::lower(const CodeRequest &request, Target target) {
  std::optional<mlir::PassManager> &passes = target == Target::Cuda ? gpuCode : cpuCode;
  if (!passes)
    addCodeStages(passes.emplace(context.get()), environment, target == Target::Cuda);
  mlir::OwningOpRef<mlir::ModuleOp> holder =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
  llvm::SaveAndRestore during(environment.missingCode, &request);
  if (!run(*passes, *holder))
    return nullptr;
  auto code = cast<mlir::ModuleOp>(holder->getBody()->front());
  code->remove();
  if (llvm::raw_ostream *out = options.dumpOf(Stage::Kernels))
    (*out << code << '\n').flush();
  return code;
}

} // namespace oblea
