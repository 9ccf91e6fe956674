#include "jit/cache/KernelCache.h"

#include "runtime/system/Background.h"
#include "runtime/system/Counters.h"

namespace oblea {

struct KernelCache::Compiled : rt::KernelCode {
  void adopt(std::unique_ptr<CodeUnit> code) {
    CodeUnit *unit = units.emplace_back(std::move(code)).get();
    auto entry = [&](StringRef name) {
      return reinterpret_cast<rt::TileFunction>(unit->find(name));
    };
    tile.set(entry("kernel.tile"));
    finishTotals.set(entry("kernel.totals"));
    finishColumns.set(entry("kernel.columns"));
  }

  /// Quick code stays when tuned code has come, since a thread may still be in it.
  SmallVector<std::unique_ptr<CodeUnit>, 2> units;
};

std::shared_ptr<const rt::KernelCode> KernelCache::find(const CodeRequest &request,
                                                        LowerCode lower) {
  // Each queued module takes memory.
  constexpr size_t mostQueued = 64;
  if (queued.size() == mostQueued && !finish())
    return nullptr;
  return entries.find(request.key, [&]() -> std::shared_ptr<const rt::KernelCode> {
    Timings::Scope timer(timings, Timings::KernelCode);
    Tuning tuning = options.tuningInForce();
    auto effort =
        request.isHuge || tuning == Tuning::Never ? Backend::Effort::Quick : Backend::Effort::Tuned;
    auto code = std::make_shared<Compiled>();
    if (std::unique_ptr<CodeUnit> unit = backend.load(request.key, effort)) {
      code->adopt(std::move(unit));
      return code;
    }
    mlir::OwningOpRef<mlir::ModuleOp> module = lower();
    if (!module)
      return nullptr;
    Backend::Successor successor;
    if (tuning == Tuning::Later && effort == Backend::Effort::Tuned && !request.runsLong &&
        rt::hasRoomInBackground())
      successor = [known = std::weak_ptr(code)](std::unique_ptr<CodeUnit> tuned) {
        if (std::shared_ptr<Compiled> held = known.lock())
          held->adopt(std::move(tuned));
      };
    if (llvm::Error error = backend.queue(request.key, *module, effort, successor)) {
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
  if (!backend.finish([&](size_t number, auto unit) { waiting[number]->adopt(std::move(unit)); })) {
    clear();
    return false;
  }
  rt::counters.kernelCompiles.add(std::ssize(waiting));
  return true;
}

} // namespace oblea
