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

std::shared_ptr<const rt::KernelCode> findEntries(std::unique_ptr<CodeUnit> unit) {
  auto code = std::make_shared<CompiledKernel>();
  auto entry = [&](StringRef name) { return reinterpret_cast<rt::TileFunction>(unit->find(name)); };
  code->tile = entry("kernel.tile");
  code->finishTotals = entry("kernel.totals");
  code->finishColumns = entry("kernel.columns");
  code->unit = std::move(unit);
  return code;
}

} // namespace

std::unique_ptr<CodeUnit> KernelCache::compile(const std::string &key, mlir::MLIRContext &context,
                                               Backend::Effort effort, Lowering lower) {
  loadCodeDialects(context);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  lower(*module);
  if ((options.verify && failed(mlir::verify(*module))) || failed(convertToLlvmDialect(*module))) {
    rt::fail(rt::ErrorCode::Internal, "a kernel could not be lowered");
    return nullptr;
  }
  auto unit = backend.compileAs(key, *module, effort);
  if (!unit) {
    rt::fail(rt::ErrorCode::Internal, llvm::toString(unit.takeError()));
    return nullptr;
  }
  rt::counters.kernelCompiles.add();
  return std::move(*unit);
}

KernelCache::Code KernelCache::find(const std::string &key, mlir::MLIRContext &context,
                                    Backend::Effort effort, Lowering lower) {
  return entries.find(key, [&] {
    Timings::Scope timer(timings, Timings::KernelCode);
    std::unique_ptr<CodeUnit> unit = backend.load(key, effort);
    if (!unit)
      unit = compile(key, context, effort, lower);
    return unit ? findEntries(std::move(unit)) : nullptr;
  });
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
