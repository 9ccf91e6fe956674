#include "passes/gpu/ToNvvm.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "passes/loops/ToLlvm.h"

namespace oblea::gpu {

Operation *createModule(mlir::ModuleOp parent, StringRef name) {
  loadCodeDialects(*parent.getContext());
  parent.getContext()->loadDialect<mlir::gpu::GPUDialect, mlir::NVVM::NVVMDialect>();
  auto builder = mlir::OpBuilder::atBlockEnd(parent.getBody());
  return mlir::gpu::GPUModuleOp::create(builder, parent.getLoc(), name);
}

void registerGpuDialects(mlir::DialectRegistry &registry) {
  registerCodeDialects(registry);
  registry.insert<mlir::gpu::GPUDialect, mlir::NVVM::NVVMDialect>();
}

static LogicalResult convertKernels(mlir::gpu::GPUModuleOp module) {
  mlir::MLIRContext *context = module->getContext();
  mlir::LLVMTypeConverter converter(context);
  mlir::configureGpuToNVVMTypeConverter(converter);
  mlir::RewritePatternSet patterns(context);
  // Ours go first: they must win against those that would call NVIDIA's math library.
  mlir::populateGpuToNVVMConversionPatterns(converter, patterns, 0);
  mlir::LLVMConversionTarget target(*context);
  target.addLegalDialect<mlir::NVVM::NVVMDialect>();
  target.addLegalOp<mlir::gpu::GPUModuleOp>();
  return convertCode(module, converter, target, std::move(patterns));
}

bool holdsGpuCode(mlir::ModuleOp parent) {
  return !parent.getOps<mlir::gpu::GPUModuleOp>().empty();
}

LogicalResult convertToNvvm(mlir::ModuleOp parent) {
  for (auto kernels : llvm::to_vector(parent.getOps<mlir::gpu::GPUModuleOp>())) {
    if (failed(convertKernels(kernels)))
      return failure();
    parent.getBody()->getOperations().splice(kernels->getIterator(),
                                             kernels.getBody()->getOperations());
    kernels.erase();
  }
  return success();
}

} // namespace oblea::gpu
