#include "jit/cache/KernelCache.h"

#include "runtime/system/Counters.h"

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

std::unique_ptr<CodeUnit> KernelCache::compile(const std::string &key, Backend::Effort effort,
                                               LowerCode lower) {
  mlir::OwningOpRef<mlir::ModuleOp> module = lower();
  if (!module)
    return nullptr;
  auto unit = backend.compileAs(key, *module, effort);
  if (!unit) {
    rt::fail(rt::ErrorCode::Internal, llvm::toString(unit.takeError()));
    return nullptr;
  }
  rt::counters.kernelCompiles.add();
  return std::move(*unit);
}

std::shared_ptr<const rt::KernelCode> KernelCache::find(const CodeRequest &request,
                                                        LowerCode lower) {
  return entries.find(request.key, [&] {
    Timings::Scope timer(timings, Timings::KernelCode);
    auto effort = request.isHuge ? Backend::Effort::Quick : Backend::Effort::Tuned;
    std::unique_ptr<CodeUnit> unit = backend.load(request.key, effort);
    if (!unit)
      unit = compile(request.key, effort, lower);
    return unit ? findEntries(std::move(unit)) : nullptr;
  });
}

} // namespace oblea
