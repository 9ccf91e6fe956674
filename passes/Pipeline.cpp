#include "passes/Pipeline.h"

#include "mlir/Pass/PassRegistry.h"
#include "passes/Passes.h"

namespace oblea {

void addCheckStages(mlir::OpPassManager &passes, Environment &environment) {
  passes.addPass(createCheckPass(environment));
}

void addPlanStages(mlir::OpPassManager &passes, Environment &environment,
                   const FusionOptions &fusion, StringRef entry, ArrayRef<std::string> shapes) {
  passes.addPass(createSpecializePass(environment, entry, shapes));
  mlir::OpPassManager &onDag = passes.nest<ir::DagOp>();
  onDag.addPass(createGradPass());
  onDag.addPass(createAutocastPass());
  onDag.addPass(createFusePass(fusion));
  // With a kind of fusion switched off, `Fuse` promises no kernels.
  if (fusion.all())
    onDag.addPass(createVerifyContractPass());
  onDag.addPass(createPlanPass());
}

void addCodeStages(mlir::OpPassManager &passes, Environment &environment, bool forGpu,
                   StringRef cpu) {
  passes.addPass(forGpu ? createLowerGpuPass(environment)
                        : createLowerKernelsPass(environment, cpu));
  passes.addPass(createToLlvmPass(forGpu));
}

namespace {

/// Those of the passes.
struct Options : mlir::PassPipelineOptions<Options> {
  Option<std::string> entry{*this, "entry", llvm::cl::desc("The function to start from")};
  ListOption<std::string> shapes{*this, "shapes",
                                 llvm::cl::desc("Of its tensors, such as 2x3,4,()")};
  Option<bool> elementwise{*this, "elementwise", llvm::cl::desc("As in oblea-fuse"),
                           llvm::cl::init(true)};
  Option<bool> reduction{*this, "reduction", llvm::cl::desc("As in oblea-fuse"),
                         llvm::cl::init(true)};
  Option<bool> row{*this, "row", llvm::cl::desc("As in oblea-fuse"), llvm::cl::init(true)};
  Option<bool> epilogue{*this, "epilogue", llvm::cl::desc("As in oblea-fuse"),
                        llvm::cl::init(true)};
  Option<bool> gpu{*this, "gpu", llvm::cl::desc("The kernels are for a GPU")};
  Option<std::string> cpu{*this, "cpu",
                          llvm::cl::desc("An LLVM processor; by default this machine's")};
};

} // namespace

void registerPipeline(Environment &environment) {
  mlir::registerPass([&] { return createCheckPass(environment); });
  mlir::registerPass([&] { return createLowerHostPass(environment); });
  mlir::registerPass([&] { return createSpecializePass(environment); });
  mlir::registerPass(createGradPass);
  mlir::registerPass(createAutocastPass);
  mlir::registerPass([] { return createFusePass(); });
  mlir::registerPass(createVerifyContractPass);
  mlir::registerPass(createPlanPass);
  mlir::registerPass([&] { return createLowerKernelsPass(environment); });
  mlir::registerPass([&] { return createLowerGpuPass(environment); });
  mlir::registerPass([] { return createToLlvmPass(); });
  mlir::PassPipelineRegistration<Options>(
      "oblea-pipeline", "Runs all the stages that the input has not been through",
      [&](mlir::OpPassManager &passes, const Options &options) {
        addCheckStages(passes, environment);
        addPlanStages(
            passes, environment,
            {options.elementwise, options.reduction, options.row, options.epilogue, options.gpu},
            options.entry, llvm::to_vector(options.shapes));
        addCodeStages(passes, environment, options.gpu, options.cpu);
      });
}

} // namespace oblea
