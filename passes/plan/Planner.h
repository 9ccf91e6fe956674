// From a fused DAG to a plan: steps, their buffers, and where each buffer lies.
#pragma once

#include "passes/scalar/ScalarEmitter.h"
#include "passes/specialize/Specialize.h"

namespace oblea {

/// Supplies the machine code of steps. Fails with null.
class CodeSource {
public:
  virtual ~CodeSource() = default;
  virtual std::shared_ptr<const rt::KernelCode> kernel(ir::KernelOp kernel,
                                                       const std::string &key) = 0;
  virtual std::shared_ptr<const rt::KernelCode> productTile(Type element, rt::TileShape shape) = 0;
};

/// For a plan whose steps will not run on the CPU.
class NoCode final : public CodeSource {
public:
  std::shared_ptr<const rt::KernelCode> kernel(ir::KernelOp, const std::string &) override {
    return nothing;
  }
  std::shared_ptr<const rt::KernelCode> productTile(Type, rt::TileShape) override {
    return nothing;
  }

private:
  std::shared_ptr<const rt::KernelCode> nothing = std::make_shared<rt::KernelCode>();
};

/// The op behind each step; null for copies and checks.
using PlanOrigins = std::vector<Operation *>;

/// Completes `trace.plan`.
std::optional<PlanOrigins> buildPlan(Trace &trace, CodeSource &code, const CpuTarget &target);

} // namespace oblea
