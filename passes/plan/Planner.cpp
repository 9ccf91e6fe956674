// Steps run in the fuser's order. A value is computed straight into the place where it must end up,
// unless that would overwrite something that is still needed; then it is copied there at the end.
#include "passes/plan/Planner.h"

#include "passes/fusion/Fusion.h"
#include "passes/plan/Arena.h"
#include "passes/plan/Schedule.h"
#include "passes/plan/Steps.h"

namespace oblea {
namespace {

using namespace ir;
using rt::Buffer;

class Planner {
public:
  Planner(Trace &trace, CodeSource &code, const CpuTarget &target)
      : trace(trace), plan(*trace.plan), code(code), target(target),
        outputs(llvm::map_to_vector(trace.dag->getBody()->getTerminator()->getOperands(),
                                    throughReshapes)) {}

  std::optional<PlanOrigins> run() {
    collectChecks();
    addReadyChecks(nullptr);
    for (Operation &op : trace.dag->getBody()->without_terminator()) {
      if (!addSteps(&op))
        return std::nullopt;
      addReadyChecks(&op);
    }
    placeResults();
    placeCommits();
    // Scalar arithmetic is part of some kernel's launch, unless it is all that there is.
    auto isKernel = [](const rt::Step &step) {
      return std::holds_alternative<rt::KernelStep>(step.work);
    };
    if (auto first = llvm::find_if(plan.steps, isKernel);
        first != plan.steps.end() && llvm::none_of(plan.steps, std::mem_fn(&rt::Step::isLaunch)))
      first->isLaunch = true;
    packArena(plan);
    schedule(plan);
    return std::move(origins);
  }

private:
  int32_t addBuffer(Buffer buffer) {
    plan.buffers.push_back(buffer);
    producers.push_back(-1);
    return static_cast<int32_t>(plan.buffers.size() - 1);
  }

  int32_t bufferOf(Value value) {
    value = throughReshapes(value);
    auto [entry, fresh] = buffers.try_emplace(value);
    auto input = value.getDefiningOp<InputOp>();
    if (fresh)
      entry->second = addBuffer(input ? trace.inputs[input.getNumber()]
                                      : Buffer{Buffer::Arena, 0, bytesOf(value)});
    return entry->second;
  }

  void addStep(rt::Step step, ArrayRef<int32_t> inputs, ArrayRef<int32_t> results,
               Operation *origin = nullptr) {
    step.buffers = inputs.vec();
    llvm::append_range(step.buffers, results);
    if (!llvm::isa_and_present<KernelOp>(origin))
      for (int32_t buffer : step.buffers)
        step.bytes += plan.buffers[buffer].bytes;
    step.inputCount = static_cast<int32_t>(inputs.size());
    for (int32_t buffer : inputs)
      if (plan.buffers[buffer].kind == Buffer::Argument)
        lastRead[plan.buffers[buffer].where] = std::ssize(plan.steps);
    for (int32_t buffer : results)
      producers[buffer] = std::ssize(plan.steps);
    plan.steps.push_back(std::move(step));
    origins.push_back(origin);
  }

  bool addSteps(Operation *op) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (kernel ? sizeOf(kernel.getExtents()) == 0 : !isRoutine(op))
      return true;
    auto buffersOf = [&](mlir::ValueRange values) {
      return llvm::map_to_vector(values, [&](Value value) { return bufferOf(value); });
    };
    SmallVector<int32_t> inputs = buffersOf(op->getOperands());
    if (!kernel) {
      addStep(describeRoutine(op), inputs, buffersOf(op->getResults()), op);
      return true;
    }
    KernelStages stages(kernel);
    std::optional<rt::Step> step = describeKernel(kernel, stages, code, target);
    if (!step)
      return false;
    addStep(std::move(*step), inputs, buffersOf(op->getResults()), op);
    for (StoreOp store : kernel.getOps<StoreOp>())
      for (unsigned input = 0;
           input < inputs.size() && stages.levelOf(store) == KernelStages::PerPoint; ++input)
        if (bytesOf(kernel.getOperand(input)) == bytesOf(kernel.getResult(store.getOutput())) &&
            llvm::count(inputs, inputs[input]) == 1 && stages.mayOverwrite(store, input))
          plan.steps.back().overwritable.emplace_back(input, inputs.size() + store.getOutput());
    return true;
  }

  void collectChecks() {
    checkOperands.resize(trace.checks.size());
    for (auto [use, value] : llvm::zip(trace.outputs, outputs))
      if (use.kind == OutputUse::Check)
        checkOperands[use.target].push_back(value);
  }

  /// Checks keep the program's order, and each runs as soon as it can.
  void addReadyChecks(Operation *done) {
    auto isReady = [&](Value value) {
      return value.getDefiningOp<InputOp>() ||
             (done && !done->isBeforeInBlock(value.getDefiningOp()));
    };
    for (; nextCheck < checkOperands.size() && llvm::all_of(checkOperands[nextCheck], isReady);
         ++nextCheck) {
      addStep({.work = trace.checks[nextCheck], .isLaunch = false},
              llvm::map_to_vector(checkOperands[nextCheck],
                                  [&](Value value) { return bufferOf(value); }),
              {});
      lastCheck = std::ssize(plan.steps) - 1;
    }
  }

  void addCopy(Value value, int32_t from, int32_t to,
               std::optional<rt::Layout> layout = std::nullopt) {
    int64_t size = sizeOf(value);
    if (size != 0)
      addStep({.work = rt::CopyStep{toDType(elementOf(value)),
                                    layout.value_or(rt::Layout::rowMajor({&size, 1}))},
               .isLaunch = size > 1},
              from, to);
  }

  /// A buffer with the value that no write to an argument can change.
  int32_t detachedBuffer(Value value) {
    int32_t buffer = bufferOf(value);
    if (plan.buffers[buffer].kind != Buffer::Argument)
      return buffer;
    int32_t copy = addBuffer({Buffer::Arena, 0, bytesOf(value)});
    addCopy(value, buffer, copy);
    return copy;
  }

  void placeResults() {
    for (auto [use, value] : llvm::zip(trace.outputs, outputs)) {
      if (use.kind == OutputUse::Read) {
        rt::Node &node = plan.nodes[use.target];
        if (node.kind == rt::Node::Batch)
          node.children.push_back(detachedBuffer(value));
        else
          node.index = detachedBuffer(value);
      } else if (use.kind == OutputUse::Fill) {
        Buffer result{Buffer::Result, use.target, bytesOf(value)};
        int32_t buffer = bufferOf(value);
        if (plan.buffers[buffer].kind == Buffer::Arena)
          plan.buffers[buffer] = result;
        else
          addCopy(value, buffer, addBuffer(result));
      }
    }
  }

  bool mayWriteInPlace(const OutputUse &use, int32_t buffer) {
    int64_t time = producers[buffer];
    if (plan.buffers[buffer].kind != Buffer::Arena || time <= lastCheck || !use.layout.isRowMajor())
      return false;
    for (int32_t sharer : use.sharers)
      if (sharer != use.target &&
          (lastRead.lookup_or(sharer, -1) >= time || committed.contains(sharer)))
        return false;
    const rt::Step &step = plan.steps[time];
    auto position = [&](int32_t wanted) {
      return static_cast<int32_t>(llvm::find(step.buffers, wanted) - step.buffers.begin());
    };
    return lastRead.lookup_or(use.target, -1) <= time &&
           llvm::all_of(ArrayRef(step.buffers).take_front(step.inputCount), [&](int32_t input) {
             const Buffer &source = plan.buffers[input];
             return source.kind != Buffer::Argument || source.where != use.target ||
                    llvm::is_contained(step.overwritable,
                                       std::pair(position(input), position(buffer)));
           });
  }

  void placeCommits() {
    SmallVector<std::tuple<const OutputUse *, Value, int32_t>> commits;
    for (auto [use, value] : llvm::zip(trace.outputs, outputs)) {
      if (use.kind != OutputUse::Commit)
        continue;
      const Buffer &source = plan.buffers[bufferOf(value)];
      if (source.kind == Buffer::Argument && source.where == use.target)
        continue;
      commits.emplace_back(&use, value, detachedBuffer(value));
      committed.insert(use.target);
    }
    plan.firstCommit = plan.steps.size();
    for (auto [use, value, buffer] : commits) {
      Buffer argument{Buffer::Argument, use->target, bytesOf(value), use->sharers.front()};
      if (mayWriteInPlace(*use, buffer)) {
        plan.buffers[buffer] = argument;
        plan.firstCommit = std::min<size_t>(plan.firstCommit, producers[buffer]);
      } else {
        addCopy(value, buffer, addBuffer(argument), use->layout);
      }
    }
  }

  Trace &trace;
  rt::Plan &plan;
  CodeSource &code;
  const CpuTarget &target;
  SmallVector<Value> outputs;
  PlanOrigins origins;

  DenseMap<Value, int32_t> buffers;
  /// By buffer, the step that writes it.
  std::vector<int64_t> producers;
  /// By number in the signature, the last step that reads what the argument held at first.
  DenseMap<int64_t, int64_t> lastRead;
  DenseSet<int32_t> committed;
  std::vector<SmallVector<Value>> checkOperands;
  size_t nextCheck = 0;
  int64_t lastCheck = -1;
};

} // namespace

std::optional<PlanOrigins> buildPlan(Trace &trace, CodeSource &code, const CpuTarget &target) {
  return Planner(trace, code, target).run();
}

} // namespace oblea
