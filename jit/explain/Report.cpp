#include "jit/explain/Report.h"

#include "mlir-dialects/Reporting.h"
#include "mlir/IR/AsmState.h"
#include "passes/fusion/KernelStages.h"
#include "runtime/plan/Names.h"
#include "runtime/system/Passwords.h"
#include "llvm/ADT/MapVector.h"

#include <set>

namespace oblea {
namespace {

using namespace ir;

std::string nameOf(mlir::SymbolTable &symbols, Operation *function) {
  auto transform = dyn_cast<TransformOp>(function);
  if (!transform)
    return cast<FuncOp>(function).getDisplay().str();
  std::string inner = nameOf(symbols, symbols.lookup(transform.getTargetAttr().getAttr()));
  std::string name = ir::nameOf(transform.getKind()).str();
  if (transform.getKind() != TransformKind::GradAll && transform.getOperand() != 0)
    name += "<" + std::to_string(transform.getOperand()) + ">";
  return transform.getKind() == TransformKind::Eager ? inner : name + "(" + inner + ")";
}

std::string patternOf(KernelOp kernel) {
  KernelStages stages(kernel);
  if (stages.product)
    return kernel.getOps<MapOp>().empty() ? "matmul" : "matmul + epilogue";
  auto usesRow = [](AccumulateOp op) {
    return op.getExtent() == Extent::Row && !llvm::all_of(op->getUsers(), llvm::IsaPred<StoreOp>);
  };
  if (llvm::any_of(kernel.getOps<AccumulateOp>(), usesRow))
    return "row";
  return !kernel.getOps<AccumulateOp>().empty() ? "reduction"
         : stages.passes.empty()                ? "scalar"
                                                : "elementwise";
}

std::string listOperations(Operation *step) {
  llvm::MapVector<std::string, int, std::map<std::string, unsigned>> counts;
  step->walk([&](Operation *op) {
    if (auto map = dyn_cast<MapOp>(op))
      ++counts[stringifyMapKind(map.getKind()).str()];
    else if (auto sum = dyn_cast<AccumulateOp>(op))
      ++counts[(stringifyExtent(sum.getExtent()) + " " + stringifyReduceKind(sum.getKind())).str()];
    else if (auto product = dyn_cast<ProductOp>(op))
      ++counts["product over " + std::to_string(product.getShape().back())];
    else if (op != step && isa<RepeatOp, IterateOp, UpdateOp, PushOp, PopOp>(op))
      ++counts[isa<RepeatOp, IterateOp>(op) ? "loop" : op->getName().stripDialect().str()];
  });
  return llvm::join(
      llvm::map_to_vector(counts,
                          [](const auto &entry) {
                            return entry.first +
                                   (entry.second > 1 ? " x" + std::to_string(entry.second) : "");
                          }),
      ", ");
}

/// Whether a kernel stores a constant false as the answer to whether there is another round.
bool isArm(RepeatOp loop) {
  auto again = dyn_cast<mlir::OpResult>(throughReshapes(loop.getAgain()));
  auto kernel = again ? dyn_cast<KernelOp>(again.getOwner()) : nullptr;
  return kernel && llvm::any_of(kernel.getOps<StoreOp>(), [&](StoreOp store) {
           auto constant = store.getValue().getDefiningOp<ConstantOp>();
           return store.getOutput() == again.getResultNumber() && constant &&
                  toSlot(constant.getValueAttr()) == 0;
         });
}

StepReport describeLoop(RepeatOp loop) {
  StringRef role = !loop.getOps<PopOp>().empty()    ? ", backwards"
                   : !loop.getOps<PushOp>().empty() ? ", recorded"
                                                    : "";
  rt::Site site = siteOf(loop.getLoc());
  bool isBranch = isArm(loop);
  StringRef kind = isBranch ? "branch" : loop.getNative() ? "native loop" : "loop";
  return {.pattern = (kind + role).str(),
          .boundary = isBranch ? "it runs only if its arm is taken" : "a loop is a step of its own",
          .operations = loop.getNative() ? listOperations(loop) : "",
          .lines = {{site.file, site.line}}};
}

StepReport describeStep(const rt::Plan &plan, const rt::Step &step, Operation *op) {
  if (auto loop = dyn_cast<RepeatOp>(op))
    return describeLoop(loop);
  if (isa<PushOp, PopOp>(op))
    return {.pattern = op->getName().stripDialect().str(),
            .boundary = "the gradient keeps what it needs of each round on a tape"};
  if (const auto *check = std::get_if<rt::CheckStep>(&step.work)) {
    StepReport report{.pattern = "check",
                      .boundary = "it may raise " + std::string(rt::nameOf(check->code))};
    if (!check->trace.empty())
      report.lines.push_back({check->trace[0].file, check->trace[0].line});
    return report;
  }
  if (isa<CopyOp>(op)) {
    rt::Dims shape = std::get<rt::CopyStep>(step.work).target.shape();
    bool commits = plan.buffers[step.buffers.back()].kind == rt::Buffer::Argument;
    return {
        "copy",
        {shape.begin(), shape.end()},
        commits
            ? "it is assigned to a tensor that is strided, or whose old contents were still needed"
            : "the value is needed in memory of its own"};
  }
  auto kernel = dyn_cast<KernelOp>(op);
  StepReport report =
      kernel ? StepReport{patternOf(kernel), kernel.getExtents().vec(), kernel.getBoundary().str(),
                          listOperations(kernel)}
             : StepReport{op->getName().stripDialect().str(), shapeOf(op->getResult(0)).vec(),
                          "it moves data, which is a step of its own"};
  std::set<std::pair<std::string, unsigned>> lines;
  op->walk([&](Operation *part) {
    if (!isa<LoadOp, ConstantOp, IndexOp, StoreOp>(part) && !isInLibrary(part->getLoc()))
      lines.emplace(siteOf(part->getLoc()).file, siteOf(part->getLoc()).line);
  });
  for (const auto &[file, line] : lines)
    report.lines.push_back({file, line});
  if (!kernel)
    return report;
  llvm::raw_string_ostream code(report.code);
  mlir::AsmState state(op, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  for (Operation &part : *kernel.getBody()) {
    part.print(code, state);
    code << '\n';
  }
  return report;
}

std::vector<StepReport> describeSteps(const ExportedPlan &exported) {
  std::vector<StepReport> reports;
  const ExportedPlan *body = exported.bodies.data();
  for (auto [step, op] : llvm::zip(exported.plan->steps, exported.origins)) {
    reports.push_back(describeStep(*exported.plan, step, op));
    if (const auto *loop = std::get_if<rt::LoopStep>(&step.work); loop && loop->body)
      reports.back().body = describeSteps(*body++);
  }
  return reports;
}

void quote(SourceLine &line, const Sources &sources) {
  if (line.text.empty())
    line.text = rt::hidePasswords(
        StringRef(sources.lineOf({line.file, "", static_cast<unsigned>(line.line)})).trim());
}

void quote(std::vector<StepReport> &steps, const Sources &sources) {
  for (StepReport &step : steps) {
    for (SourceLine &line : step.lines)
      quote(line, sources);
    quote(step.body, sources);
  }
}

} // namespace

PlanReport describePlan(mlir::SymbolTable &symbols, Operation *function, DagOp dag,
                        const ExportedPlan &exported) {
  const rt::Plan &plan = *exported.plan;
  rt::Site site = siteOf(dag.getLoc());
  PlanReport report{function ? nameOf(symbols, function) : dag.getSymName().str(),
                    {site.file, site.line},
                    {},
                    exported.plan};
  for (Value input : dag.getBody()->getArguments())
    if (rt::parseWord<rt::Buffer::Kind>(inputOf(input).getKind()) == rt::Buffer::Argument)
      report.inputs.push_back(spell(elementOf(input)) + rt::toString(shapeOf(input).vec()));
  report.steps = describeSteps(exported);
  // Each is a frame that has the reason in the place of a function's name.
  for (mlir::LocationAttr loop :
       itemsOf<mlir::LocationAttr>(dag->getAttrOfType<mlir::ArrayAttr>(unrolledName)))
    for (const rt::Site &place : traceOf(loop))
      report.unrolled.push_back({{place.file, place.line}, place.function});
  report.casts = static_cast<int64_t>(dag.getCasts().value_or(0));
  plan.stepTimes.assign(plan.steps.size(), std::numeric_limits<int64_t>::max());
  return report;
}

void quoteSources(PlanReport &report, const Sources &sources) {
  quote(report.steps, sources);
  for (UnrolledLoop &loop : report.unrolled)
    quote(loop.line, sources);
}

} // namespace oblea
