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
  virtual std::shared_ptr<const rt::KernelCode> productTile(Type element, int64_t width) = 0;
};

/// What the plan was made from, for those who explain or check it.
struct PlanOrigins {
  /// The op behind each step; null for copies and checks.
  std::vector<Operation *> steps;
  /// For each step, the pairs of positions in its buffers (input, output) that may share memory.
  std::vector<SmallVector<std::pair<int32_t, int32_t>, 0>> overwritable;
};

/// Completes `trace.plan`.
std::optional<PlanOrigins> buildPlan(Trace &trace, CodeSource &code, const CpuTarget &target);

} // namespace oblea
