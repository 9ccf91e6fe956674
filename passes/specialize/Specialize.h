// Partial evaluation of host code for one signature. What is static (calls, dispatch, fields,
// loops) runs now; integer arithmetic on the arguments goes into the prologue, and the rest into a
// DAG.
#pragma once

#include "passes/specialize/ProgramView.h"
#include "runtime/Callable.h"

namespace oblea {

constexpr size_t mostDagNodes = 1'000'000;
constexpr size_t mostUnrolledSteps = 20'000'000;
constexpr size_t mostNestedCalls = 10'000;
/// For the DAG and the abstract heap together.
constexpr size_t mostSpecializerBytes = size_t{512} << 20;

/// What becomes of one output of the DAG.
struct OutputUse {
  enum Kind : uint8_t {
    /// Fills node `target`, a new tensor or array.
    Fill,
    /// Is read when the steps are done; node `target` learns its buffer.
    Read,
    /// Replaces the elements of tensor `target` of the signature.
    Commit,
    /// Is the next operand of check `target`.
    Check,
    /// Is only to be computed once, into the arena.
    Stage,
  };
  Kind kind;
  int32_t target;
  /// For a commit.
  rt::Layout layout;
  /// The objects of the signature that may share memory with a commit's tensor, itself included.
  std::vector<int32_t> sharers;
};

struct Trace {
  mlir::OwningOpRef<ir::DagOp> dag;
  /// With its prologue, constants, nodes, writes and result, but no buffers or steps yet.
  std::shared_ptr<rt::Plan> plan;
  /// By the number of each `oblea.input`.
  std::vector<rt::Buffer> inputs;
  std::vector<OutputUse> outputs;
  std::vector<rt::CheckStep> checks;
  /// The conversions that `Autocast` has inserted.
  int64_t casts = 0;
};

/// The DAG is built in `context`, which need not be the program's. Fails through `rt::fail`, or
/// with `request.missingStatics` set.
std::optional<Trace> specialize(ProgramView &program, Operation *function, rt::PlanRequest &request,
                                mlir::MLIRContext &context);

} // namespace oblea
