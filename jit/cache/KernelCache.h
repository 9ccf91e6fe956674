// Machine code for kernels, by structure. Sizes are parameters, so a new shape compiles nothing.
#pragma once

#include "jit/cache/RecentlyUsed.h"
#include "jit/llvm/Backend.h"
#include "passes/loops/CodeRequest.h"
#include "runtime/plan/Plan.h"

namespace oblea {

class KernelCache {
public:
  KernelCache(Backend &backend, const EngineOptions &options, Timings &timings)
      : backend(backend), options(options), timings(timings) {}

  /// Calls `lower` only if the code is neither in memory nor on disk. Fails with null.
  /// New code has no entry points until `finish`.
  std::shared_ptr<const rt::KernelCode> find(const CodeRequest &request, LowerCode lower);
  bool finish();
  void clear() { entries.clear(); }

private:
  struct Compiled;

  Backend &backend;
  const EngineOptions &options;
  Timings &timings;
  RecentlyUsed<rt::KernelCode> entries;
  std::vector<std::shared_ptr<Compiled>> queued;
};

} // namespace oblea
