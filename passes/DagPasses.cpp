// The passes that rewrite one DAG.
#include "passes/Passes.h"
#include "passes/autodiff/Autodiff.h"
#include "passes/fusion/Fusion.h"
#include "passes/legality/Contract.h"
#include "passes/plan/Planner.h"
#include "passes/precision/Casts.h"

namespace oblea {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"
#define GEN_PASS_DEF_OBLEAGRAD
#define GEN_PASS_DEF_OBLEAAUTOCAST
#define GEN_PASS_DEF_OBLEAFUSE
#define GEN_PASS_DEF_OBLEAVERIFYCONTRACT
#define GEN_PASS_DEF_OBLEAPLAN
#include "passes/Passes.h.inc"

namespace {

struct GradPass : impl::ObleaGradBase<GradPass> {
  void runOnOperation() override {
    if (failed(expandGradients(getOperation())))
      signalPassFailure();
  }
};

struct AutocastPass : impl::ObleaAutocastBase<AutocastPass> {
  void runOnOperation() override {
    if (failed(insertCasts(getOperation())))
      signalPassFailure();
  }
};

struct FusePass : impl::ObleaFuseBase<FusePass> {
  explicit FusePass(const FusionOptions &options) {
    elementwise = options.elementwise;
    reduction = options.reduction;
    row = options.row;
    epilogue = options.epilogue;
    gpu = options.forGpu;
  }

  void runOnOperation() override {
    if (failed(fuse(getOperation(), {elementwise, reduction, row, epilogue, gpu})))
      signalPassFailure();
  }
};

struct VerifyContractPass : impl::ObleaVerifyContractBase<VerifyContractPass> {
  void runOnOperation() override {
    if (failed(verifyContract(getOperation())))
      signalPassFailure();
  }
};

struct PlanPass : impl::ObleaPlanBase<PlanPass> {
  void runOnOperation() override {
    if (failed(planDag(getOperation())))
      signalPassFailure();
  }
};

} // namespace

PassPointer createGradPass() { return std::make_unique<GradPass>(); }
PassPointer createAutocastPass() { return std::make_unique<AutocastPass>(); }
PassPointer createFusePass(const FusionOptions &options) {
  return std::make_unique<FusePass>(options);
}
PassPointer createVerifyContractPass() { return std::make_unique<VerifyContractPass>(); }
PassPointer createPlanPass() { return std::make_unique<PlanPass>(); }

} // namespace oblea
