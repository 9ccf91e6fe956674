#include "jit/cache/KernelCache.h"

#include "runtime/system/Counters.h"

namespace oblea {

struct KernelCache::Compiled : rt::KernelCode {
  void adopt(std::unique_ptr<CodeUnit> code) {
    unit = std::move(code);
    auto entry = [&](StringRef name) {
      return reinterpret_cast<rt::TileFunction>(unit->find(name));
    };
    tile = entry("kernel.tile");
    finishTotals = entry("kernel.totals");
    finishColumns = entry("kernel.columns");
  }

  std::unique_ptr<CodeUnit> unit;
};

std::shared_ptr<const rt::KernelCode> KernelCache::find(const CodeRequest &request,
                                                        LowerCode lower) {
  // Each queued module takes memory.
  constexpr size_t mostQueued = 64;
  if (queued.size() == mostQueued && !finish())
    return nullptr;
  return entries.find(request.key, [&]() -> std::shared_ptr<const rt::KernelCode> {
    Timings::Scope timer(timings, Timings::KernelCode);
    auto effort = request.isHuge ? Backend::Effort::Quick : Backend::Effort::Tuned;
    auto code = std::make_shared<Compiled>();
    if (std::unique_ptr<CodeUnit> unit = backend.load(request.key, effort)) {
      code->adopt(std::move(unit));
      return code;
    }
    mlir::OwningOpRef<mlir::ModuleOp> module = lower();
    if (!module)
      return nullptr;
    if (llvm::Error error = backend.queue(request.key, *module, effort)) {
      rt::fail(rt::ErrorCode::Internal, llvm::toString(std::move(error)));
      return nullptr;
    }
    return queued.emplace_back(code);
  });
}

bool KernelCache::finish() {
  if (queued.empty())
    return true;
  Timings::Scope timer(timings, Timings::KernelCode);
  auto waiting = std::exchange(queued, {});
  auto units = backend.finish();
  if (!units) {
    clear();
    return rt::fail(rt::ErrorCode::Internal, llvm::toString(units.takeError()));
  }
  for (auto [code, unit] : llvm::zip_equal(waiting, *units))
    code->adopt(std::move(unit));
  rt::counters.kernelCompiles.add(std::ssize(waiting));
  return true;
}

} // namespace oblea
