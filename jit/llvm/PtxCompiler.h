// PTX for a plan's steps, by structure, as `KernelCache` has machine code. Needs no CUDA.
#pragma once

#include "jit/cache/DiskCache.h"
#include "jit/cache/RecentlyUsed.h"
#include "jit/engine/Options.h"
#include "passes/gpu/Launches.h"

namespace llvm {
class TargetMachine;
}

namespace oblea {

/// Why no PTX can be written for this architecture, such as `sm_90`. Empty if it can.
std::string checkGpuArchitecture(StringRef name);

class PtxCompiler {
public:
  PtxCompiler(const EngineOptions &options, Timings &timings);
  ~PtxCompiler();

  /// Calls `lower` only if the PTX is neither in memory nor on disk. Fails with null.
  gpu::Module find(const CodeRequest &request, LowerCode lower);
  void clear() { modules.clear(); }
  gpu::Features features() const;

private:
  std::string architecture() const;
  /// Fails through `rt::fail`.
  std::optional<std::string> loadOrEmit(StringRef key, LowerCode lower);
  llvm::Expected<std::string> emit(mlir::ModuleOp module);

  const EngineOptions &options;
  Timings &timings;
  std::unique_ptr<llvm::TargetMachine> machine;
  RecentlyUsed<rt::cuda::Module> modules;
  DiskCache disk;
};

} // namespace oblea
