// The mlir-opt of our dialect and passes.
#include "jit/engine/TextProgram.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "passes/Pipeline.h"
#include "passes/gpu/ToNvvm.h"
#include "passes/rules/Rules.h"

int main(int argc, char **argv) {
  oblea::Environment environment = oblea::environmentForText();
  oblea::registerPipeline(environment);
  mlir::DialectRegistry registry;
  registry.insert<oblea::ir::ObleaDialect>();
  oblea::registerRules(registry);
  oblea::gpu::registerGpuDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs Oblea's passes on MLIR text\n", registry));
}
