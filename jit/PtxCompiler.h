// PTX for a plan's steps, by structure, as `KernelCache` has machine code. Needs no CUDA.
#pragma once

#include "jit/DiskCache.h"
#include "jit/Options.h"
#include "jit/RecentlyUsed.h"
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

  /// Also makes the plan's schedule fit for a GPU. Fails with null.
  std::shared_ptr<const rt::cuda::Program> compile(rt::Plan &plan, const PlanOrigins &origins,
                                                   mlir::MLIRContext &context);
  void clear() { modules.clear(); }

private:
  llvm::Expected<std::string> loadOrEmit(StringRef key, mlir::MLIRContext &context,
                                         llvm::function_ref<void(Operation *)> lower);
  llvm::Expected<std::string> emit(mlir::MLIRContext &context,
                                   llvm::function_ref<void(Operation *)> lower);

  const EngineOptions &options;
  Timings &timings;
  std::unique_ptr<llvm::TargetMachine> machine;
  RecentlyUsed<rt::cuda::Module> modules;
  DiskCache disk;
};

} // namespace oblea
