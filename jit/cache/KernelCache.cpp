#include "jit/cache/KernelCache.h"

#include "runtime/system/Counters.h"
#include "runtime/system/ThreadPool.h"

namespace oblea {

struct KernelCache::Compiled : rt::KernelCode, std::enable_shared_from_this<Compiled> {
  /// A draft that never gets hot is not worth tuning.
  void start(Backend::Code code) {
    adopt(std::move(code.unit));
    if (!code.tuner)
      return;
    auto take = [known = weak_from_this()](std::unique_ptr<CodeUnit> tuned) {
      if (std::shared_ptr<Compiled> held = known.lock())
        held->adopt(std::move(tuned));
    };
    (tile ? tile : finishTotals).signalWhenHot([tuner = std::move(code.tuner), take] {
      try {
        tuner(take);
      } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): the draft will do.
      }
    });
  }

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
    bool isDraft = tuning == Tuning::Later && effort == Backend::Effort::Tuned &&
                   !request.runsLong && rt::threadCount() > 1;
    if (Backend::Code found = backend.load(request.key, effort, isDraft); found.unit) {
      code->start(std::move(found));
      return code;
    }
    mlir::OwningOpRef<mlir::ModuleOp> module = lower();
    if (!module)
      return nullptr;
    if (llvm::Error error = backend.queue(request.key, *module, effort, isDraft)) {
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
  auto made = backend.finish();
  if (!made) {
    clear();
    return rt::fail(rt::ErrorCode::Internal, llvm::toString(made.takeError()));
  }
  for (auto [compiled, code] : llvm::zip_equal(waiting, *made))
    compiled->start(std::move(code));
  rt::counters.kernelCompiles.add(std::ssize(waiting));
  return true;
}

} // namespace oblea
