// The passes that write the code of a plan's steps, each piece in a module of its own.
#include "mlir-dialects/Reporting.h"
#include "passes/Passes.h"
#include "passes/cpu/Steps.h"
#include "passes/gpu/Launches.h"
#include "passes/gpu/ToNvvm.h"
#include "passes/loops/ToLlvm.h"
#include "passes/plan/Validator.h"
#include "llvm/ADT/StringSet.h"

namespace oblea {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"
#define GEN_PASS_DEF_OBLEALOWERKERNELS
#define GEN_PASS_DEF_OBLEALOWERGPU
#define GEN_PASS_DEF_OBLEATOLLVM
#include "passes/Passes.h.inc"

namespace {

using AddCode = llvm::function_ref<void(const CodeRequest &)>;

/// `askForCode` goes through a plan's steps as its target does, and fails through `rt::fail`.
LogicalResult addCode(mlir::ModuleOp module, const Environment &environment,
                      llvm::function_ref<bool(const ExportedPlan &, AddCode)> askForCode) {
  if (!module.getOps<mlir::ModuleOp>().empty())
    return success();
  llvm::StringSet<> known;
  auto add = [&](const CodeRequest &request) {
    auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
    if (known.insert(request.key).second)
      request.lower(mlir::ModuleOp::create(builder, builder.getUnknownLoc()));
  };
  if (environment.missingCode)
    add(*environment.missingCode);
  for (ir::DagOp dag : llvm::to_vector(module.getOps<ir::DagOp>())) {
    if (!dag.getPlanAttr())
      return mlir::emitError(dag.getLoc(), "run oblea-plan first");
    ExportedPlan exported = exportPlan(dag, environment.imports);
    if (std::optional<std::string> fault = findFault(*exported.plan))
      return mlir::emitError(dag.getLoc(), "invalid plan: " + *fault);
    if (!askForCode(exported, add))
      return reportPendingError(dag.getLoc());
  }
  return success();
}

struct LowerKernelsPass : impl::ObleaLowerKernelsBase<LowerKernelsPass> {
  LowerKernelsPass(Environment &environment, StringRef processor) : environment(environment) {
    cpu = processor.str();
  }

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registerCodeDialects(registry);
  }

  void runOnOperation() override {
    auto askForCode = [&](const ExportedPlan &exported, AddCode add) {
      std::optional<CpuTarget> target = environment.findCpu(cpu);
      return target && cpu::completeSteps(exported, *target, [&](const CodeRequest &request) {
               add(request);
               return std::make_shared<rt::KernelCode>();
             });
    };
    if (failed(addCode(getOperation(), environment, askForCode)))
      signalPassFailure();
  }

  Environment &environment;
};

struct LowerGpuPass : impl::ObleaLowerGpuBase<LowerGpuPass> {
  explicit LowerGpuPass(Environment &environment) : environment(environment) {}

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    gpu::registerGpuDialects(registry);
  }

  void runOnOperation() override {
    auto askForCode = [](const ExportedPlan &exported, AddCode add) {
      return gpu::describeLaunches(exported, {}, [&](const CodeRequest &request) {
               add(request);
               return std::make_shared<rt::cuda::Module>();
             }) != nullptr;
    };
    if (failed(addCode(getOperation(), environment, askForCode)))
      signalPassFailure();
  }

  Environment &environment;
};

struct ToLlvmPass : impl::ObleaToLlvmBase<ToLlvmPass> {
  explicit ToLlvmPass(bool mayMeetGpuCode) : mayMeetGpuCode(mayMeetGpuCode) {}

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    (mayMeetGpuCode ? gpu::registerGpuDialects : registerCodeDialects)(registry);
  }

  void runOnOperation() override {
    for (mlir::ModuleOp code : getOperation().getOps<mlir::ModuleOp>())
      if (failed(gpu::holdsGpuCode(code) ? gpu::convertToNvvm(code) : convertToLlvmDialect(code)))
        return signalPassFailure();
  }

  bool mayMeetGpuCode;
};

} // namespace

PassPointer createLowerKernelsPass(Environment &environment, StringRef cpu) {
  return std::make_unique<LowerKernelsPass>(environment, cpu);
}

PassPointer createLowerGpuPass(Environment &environment) {
  return std::make_unique<LowerGpuPass>(environment);
}

PassPointer createToLlvmPass(bool mayMeetGpuCode) {
  return std::make_unique<ToLlvmPass>(mayMeetGpuCode);
}

} // namespace oblea
