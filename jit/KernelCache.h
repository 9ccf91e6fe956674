// Machine code for kernels, by structure. Sizes are parameters, so a new shape compiles nothing.
#pragma once

#include "jit/Backend.h"
#include "jit/RecentlyUsed.h"
#include "passes/plan/Planner.h"

namespace oblea {

class KernelCache final : public CodeSource {
public:
  KernelCache(Backend &backend, const EngineOptions &options, Timings &timings)
      : backend(backend), options(options), timings(timings) {}

  std::shared_ptr<const rt::KernelCode> kernel(ir::KernelOp kernel,
                                               const std::string &key) override;
  std::shared_ptr<const rt::KernelCode> productTile(Type element, rt::TileShape shape) override;

  void clear() { entries.clear(); }

private:
  using Code = std::shared_ptr<const rt::KernelCode>;
  using Lowering = llvm::function_ref<void(mlir::ModuleOp)>;
  Code find(const std::string &key, mlir::MLIRContext &context, Backend::Effort effort,
            Lowering lower);
  std::unique_ptr<CodeUnit> compile(const std::string &key, mlir::MLIRContext &context,
                                    Backend::Effort effort, Lowering lower);

  Backend &backend;
  const EngineOptions &options;
  Timings &timings;
  RecentlyUsed<rt::KernelCode> entries;
};

} // namespace oblea
