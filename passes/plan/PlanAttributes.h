// Between the attributes of a planned DAG and the plain data that the runtime replays.
#pragma once

#include "passes/program/Imports.h"
#include "runtime/plan/Plan.h"

namespace oblea {

/// Records the buffers, steps and schedule of `plan`. `owner` is a DAG or a loop, and `ops` has the
/// op of each step.
void writePlan(Operation *owner, const rt::Plan &plan, ArrayRef<Operation *> ops,
               ArrayRef<int32_t> outputBuffers);

/// The op behind each step.
using PlanOrigins = std::vector<Operation *>;

struct ExportedPlan {
  /// It lacks only what a target adds: the tiles and the code of its kernels.
  std::shared_ptr<rt::Plan> plan;
  PlanOrigins origins;
  /// Those of its loops that are not native, in order.
  std::vector<ExportedPlan> bodies;
};

/// The DAG must have a plan.
ExportedPlan exportPlan(ir::DagOp dag, const Imports &imports);

/// Whether the value takes its outputs once the steps are done. The steps fill any other.
bool isReadAtEnd(ir::ValueAttr value);

/// Row-major if there are no strides.
rt::Layout layoutOf(ArrayRef<int64_t> shape, std::optional<ArrayRef<int64_t>> strides);

/// The first or the second.
rt::MatrixOperand describeFactor(ir::ProductOp product, unsigned number);

} // namespace oblea
