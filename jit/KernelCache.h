// Machine code for kernels, by structure. Sizes are parameters, so a new shape compiles nothing.
#pragma once

#include "jit/Backend.h"
#include "passes/plan/Planner.h"

#include <list>

namespace oblea {

class KernelCache final : public CodeSource {
public:
  /// The least recently used go first; their code is freed once no plan holds it.
  static constexpr size_t capacity = 4096;

  KernelCache(Backend &backend, const EngineOptions &options, Timings &timings)
      : backend(backend), options(options), timings(timings) {}

  std::shared_ptr<const rt::KernelCode> kernel(ir::KernelOp kernel,
                                               const std::string &key) override;
  std::shared_ptr<const rt::KernelCode> productTile(Type element, rt::TileShape shape) override;

  void clear() {
    index.clear();
    entries.clear();
  }

private:
  using Code = std::shared_ptr<const rt::KernelCode>;
  using Lowering = llvm::function_ref<void(mlir::ModuleOp)>;
  Code find(const std::string &key, mlir::MLIRContext &context, Backend::Effort effort,
            Lowering lower);
  Code compile(mlir::MLIRContext &context, Backend::Effort effort, Lowering lower);

  Backend &backend;
  const EngineOptions &options;
  Timings &timings;
  /// The most recently used first.
  std::list<std::pair<std::string, Code>> entries;
  DenseMap<StringRef, decltype(entries)::iterator> index;
};

} // namespace oblea
