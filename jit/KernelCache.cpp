#include "jit/KernelCache.h"

#include "mlir/IR/Verifier.h"
#include "passes/cpu/LowerKernel.h"
#include "passes/loops/ToLlvm.h"
#include "runtime/Counters.h"

namespace oblea {
namespace {

struct CompiledKernel : rt::KernelCode {
  std::unique_ptr<CodeUnit> unit;
};

} // namespace

KernelCache::Code KernelCache::compile(mlir::MLIRContext &context, Backend::Effort effort,
                                       Lowering lower) {
  Timings::Scope timer(timings, Timings::KernelCode);
  loadCodeDialects(context);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  lower(*module);
  if ((options.verify && failed(mlir::verify(*module))) || failed(convertToLlvmDialect(*module))) {
    rt::fail(rt::ErrorCode::Internal, "a kernel could not be lowered");
    return nullptr;
  }
  auto unit = backend.compile(*module, effort);
  if (!unit) {
    rt::fail(rt::ErrorCode::Internal, llvm::toString(unit.takeError()));
    return nullptr;
  }
  rt::counters.kernelCompiles.add();
  auto code = std::make_shared<CompiledKernel>();
  code->unit = std::move(*unit);
  auto entry = [&](StringRef name) {
    return reinterpret_cast<rt::TileFunction>(code->unit->find(name));
  };
  code->tile = entry("kernel.tile");
  code->finishTotals = entry("kernel.totals");
  code->finishColumns = entry("kernel.columns");
  return code;
}

KernelCache::Code KernelCache::find(const std::string &key, mlir::MLIRContext &context,
                                    Backend::Effort effort, Lowering lower) {
  return entries.find(key, [&] { return compile(context, effort, lower); });
}

KernelCache::Code KernelCache::kernel(ir::KernelOp kernel, const std::string &key) {
  // Optimizing takes more than linear time, which a huge body or a huge scalar formula cannot
  // afford.
  bool huge = llvm::hasNItemsOrMore(*kernel.getBody(), 1500);
  return find(
      key, *kernel.getContext(), huge ? Backend::Effort::Quick : Backend::Effort::Tuned,
      [&](mlir::ModuleOp module) { lowerKernel(kernel, module, "kernel", backend.target()); });
}

KernelCache::Code KernelCache::productTile(Type element, rt::TileShape shape) {
  return find((shape.sequential ? "fold " : "product ") + ir::spell(element) + " " +
                  rt::toString(std::array{shape.height, shape.width}),
              *element.getContext(), Backend::Effort::Tuned, [&](mlir::ModuleOp module) {
                lowerProductTile(element, shape, module, "kernel", backend.target());
              });
}

} // namespace oblea
