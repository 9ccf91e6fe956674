// What `oblea explain` says about a plan.
#pragma once

#include "frontend/Sources.h"
#include "passes/plan/PlanAttributes.h"

namespace oblea {

struct SourceLine {
  std::string file;
  int64_t line = 0;
  std::string text;
};

struct StepReport {
  /// `elementwise`, `reduction`, `row`, `matmul + epilogue` and so on.
  std::string pattern;
  std::vector<int64_t> extents;
  /// Why it is not part of an earlier kernel.
  std::string boundary;
  /// Such as `mul x2, exp, sum`.
  std::string operations;
  std::vector<SourceLine> lines;
  /// A kernel's body in the oblea dialect, which its machine code is made from.
  std::string code;
  /// The steps of one round of a loop that is not native.
  std::vector<StepReport> body;
};

/// A loop of the source that the plan does not repeat, but holds round by round.
struct UnrolledLoop {
  SourceLine line;
  std::string reason;
};

struct PlanReport {
  /// Such as `Grad(Fuse(score))`.
  std::string function;
  SourceLine place;
  /// The tensors that the call read, such as `float32[2, 3]`.
  std::vector<std::string> inputs;
  std::shared_ptr<const rt::Plan> plan;
  std::vector<StepReport> steps;
  /// The conversions that `Autocast` has inserted.
  int64_t casts = 0;
  std::vector<UnrolledLoop> unrolled;
};

using PlanReports = std::vector<std::shared_ptr<PlanReport>>;

/// Its lines have no text yet. Switches on the timing of the plan's steps. Without a `function`,
/// the report has the name of the DAG.
PlanReport describePlan(mlir::SymbolTable &symbols, Operation *function, ir::DagOp dag,
                        const ExportedPlan &exported);
/// Gives the lines their text, unless they have it.
void quoteSources(PlanReport &report, const Sources &sources);

void writeText(const PlanReports &reports, llvm::raw_ostream &out);
void writeDot(const PlanReports &reports, llvm::raw_ostream &out);
void writeJson(const PlanReports &reports, llvm::raw_ostream &out);
/// The plans are validated. They have no machine code, and their types only names.
llvm::Expected<PlanReports> readJson(StringRef text);

} // namespace oblea
