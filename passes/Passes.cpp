#include "passes/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"
#include "passes/autodiff/Autodiff.h"
#include "passes/cpu/LowerKernel.h"
#include "passes/fusion/Fusion.h"
#include "passes/legality/Legality.h"
#include "passes/precision/Casts.h"

namespace oblea {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"
#define GEN_PASS_DEF_OBLEACHECKTRANSFORMS
#define GEN_PASS_DEF_OBLEAGRAD
#define GEN_PASS_DEF_OBLEAAUTOCAST
#define GEN_PASS_DEF_OBLEAFUSE
#define GEN_PASS_DEF_OBLEALOWERKERNELS
#include "passes/Passes.h.inc"

namespace {

struct CheckTransformsPass : impl::ObleaCheckTransformsBase<CheckTransformsPass> {
  void runOnOperation() override {
    mlir::SymbolTable symbols(getOperation());
    Diagnostics errors;
    checkTransforms(symbols, llvm::to_vector(getOperation().getOps<ir::TransformOp>()), errors);
    for (const Diagnostic &error : errors) {
      mlir::emitError(mlir::FileLineColLoc::get(&getContext(), error.site.file, error.site.line,
                                                error.site.column))
          << StringRef(rt::nameOf(error.code)) << ": " << error.message;
      signalPassFailure();
    }
  }
};

struct GradPass : impl::ObleaGradBase<GradPass> {
  void runOnOperation() override {
    for (ir::DagOp dag : getOperation().getOps<ir::DagOp>()) {
      if (failed(expandGradients(dag))) {
        dag.emitError("the gradients would be too large");
        return signalPassFailure();
      }
    }
  }
};

struct AutocastPass : impl::ObleaAutocastBase<AutocastPass> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<ir::DagOp>(), insertCasts);
  }
};

struct FusePass : impl::ObleaFuseBase<FusePass> {
  using ObleaFuseBase::ObleaFuseBase;

  void runOnOperation() override {
    for (ir::DagOp dag : getOperation().getOps<ir::DagOp>()) {
      if (needsExpansion(dag)) {
        dag.emitError("run oblea-grad first");
        return signalPassFailure();
      }
      if (!fuse(dag, enabled ? FusionOptions() : FusionOptions::off())) {
        dag.emitError("the kernels would be too large");
        return signalPassFailure();
      }
      if (enabled && dag.getContract() && failed(verifyContract(dag)))
        signalPassFailure();
    }
  }
};

struct LowerKernelsPass : impl::ObleaLowerKernelsBase<LowerKernelsPass> {
  using ObleaLowerKernelsBase::ObleaLowerKernelsBase;

  void runOnOperation() override {
    for (ir::DagOp dag : llvm::to_vector(getOperation().getOps<ir::DagOp>())) {
      for (auto [number, kernel] : llvm::enumerate(dag.getOps<ir::KernelOp>()))
        lowerKernel(kernel, getOperation(), (dag.getSymName() + "." + Twine(number)).str(),
                    {.lanes = lanes});
      dag.erase();
    }
  }
};

#define GEN_PASS_REGISTRATION
#include "passes/Passes.h.inc"

} // namespace

void registerPasses() { registerObleaPasses(); }

} // namespace oblea
