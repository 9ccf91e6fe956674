// Steps run in the fuser's order. A value is computed straight into the place where it must end up,
// unless that would overwrite something that is still needed; then it is copied there at the end.
#include "passes/plan/Planner.h"

#include "mlir-dialects/Reporting.h"
#include "passes/dag/Interfaces.h"
#include "passes/plan/Arena.h"
#include "passes/plan/PlanAttributes.h"
#include "passes/plan/Schedule.h"
#include "passes/plan/Work.h"
#include "runtime/plan/Names.h"

namespace oblea {
namespace {

using namespace ir;
using rt::Buffer;

class Planner {
public:
  /// The block is that of a DAG, or the body of a loop.
  explicit Planner(mlir::Block &block)
      : block(block), output(cast<OutputOp>(block.getTerminator())),
        checks(llvm::to_vector(block.getOps<CheckOp>())) {}

  LogicalResult run() {
    addReadyChecks();
    for (Operation &op : block) {
      if (auto kernel = dyn_cast<KernelOp>(op))
        addKernel(kernel);
      else if (auto routine = dyn_cast<Routine>(op))
        addRoutine(routine);
      else if (auto loop = dyn_cast<RepeatOp>(op); loop && failed(addLoop(loop)))
        return failure();
      else if (isa<PushOp, PopOp>(op))
        addHostStep(&op, {.work = rt::TapeStep(), .isLaunch = false});
      else if (!isSink(&op) && !isa<ReshapeOp, RepeatOp>(op))
        return reportMissingRule(&op, "step in a plan");
      addReadyChecks();
    }
    if (auto dag = dyn_cast<DagOp>(block.getParentOp())) {
      placeOutputs(dag);
      placeCommits();
    } else {
      placeCarried();
    }
    // Scalar arithmetic is part of some kernel's launch, unless it is all that there is.
    if (const auto *first = llvm::find_if(ops, llvm::IsaPred<KernelOp>);
        first != ops.end() && llvm::none_of(plan.steps, std::mem_fn(&rt::Step::isLaunch)))
      plan.steps[first - ops.begin()].isLaunch = true;
    packArena(plan, readAtEnd);
    schedule(plan);
    moveChecks();
    writePlan(block.getParentOp(), plan, ops, outputBuffers);
    return success();
  }

private:
  int32_t addBuffer(Buffer buffer) {
    plan.buffers.push_back(buffer);
    producers.push_back(-1);
    lastUses.push_back(-1);
    return static_cast<int32_t>(plan.buffers.size() - 1);
  }

  static Buffer placeOf(Value value) {
    auto argument = dyn_cast<mlir::BlockArgument>(value);
    if (!argument)
      return {Buffer::Arena, 0, bytesOf(value)};
    InputAttr input = inputOf(value);
    if (!input)
      return {Buffer::Argument, argument.getArgNumber(), bytesOf(value), argument.getArgNumber()};
    Buffer buffer{rt::parseWord<Buffer::Kind>(input.getKind()).value(), input.getWhere(),
                  bytesOf(value)};
    if (buffer.kind == Buffer::Argument)
      buffer.storage = input.getShares() < 0 ? input.getWhere() : input.getShares();
    return buffer;
  }

  int32_t bufferOf(Value value) {
    value = throughReshapes(value);
    auto [entry, fresh] = buffers.try_emplace(value);
    if (fresh)
      entry->second = addBuffer(placeOf(value));
    return entry->second;
  }

  SmallVector<int32_t> buffersOf(mlir::ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return bufferOf(value); });
  }

  /// The step's `work` says only of which sort it is.
  void addStep(Operation *op, rt::Step step, ArrayRef<int32_t> inputs, ArrayRef<int32_t> results) {
    step.buffers.reserve(inputs.size() + results.size());
    llvm::append_range(step.buffers, inputs);
    llvm::append_range(step.buffers, results);
    if (!isa<KernelOp>(op))
      for (int32_t buffer : step.buffers)
        step.bytes += plan.buffers[buffer].bytes;
    step.inputCount = static_cast<int32_t>(inputs.size());
    for (int32_t buffer : inputs)
      if (plan.buffers[buffer].kind == Buffer::Argument)
        lastRead[plan.buffers[buffer].where] = std::ssize(plan.steps);
    for (int32_t buffer : inputs)
      lastUses[buffer] = std::ssize(plan.steps);
    for (int32_t buffer : results)
      producers[buffer] = std::ssize(plan.steps);
    plan.steps.push_back(std::move(step));
    ops.push_back(op);
  }

  void addStep(Operation *op, rt::Step step) {
    SmallVector<int32_t> inputs = buffersOf(op->getOperands());
    addStep(op, std::move(step), inputs, buffersOf(op->getResults()));
  }

  void addKernel(KernelOp kernel) {
    int64_t points = sizeOf(kernel.getExtents());
    if (points == 0)
      return;
    KernelStages stages(kernel);
    auto [bytes, flops] = measureWork(kernel, stages);
    addStep(kernel, {.isLaunch = stages.product || points > 1, .bytes = bytes, .flops = flops});
    rt::Step &step = plan.steps.back();
    ArrayRef<int32_t> inputs = ArrayRef(step.buffers).take_front(step.inputCount);
    for (StoreOp store : kernel.getOps<StoreOp>())
      for (unsigned input = 0;
           input < inputs.size() && stages.levelOf(store) == KernelStages::PerPoint; ++input)
        if (bytesOf(kernel.getOperand(input)) == bytesOf(kernel.getResult(store.getOutput())) &&
            llvm::count(inputs, inputs[input]) == 1 && stages.mayOverwrite(store, input))
          step.overwritable.emplace_back(input, inputs.size() + store.getOutput());
  }

  /// The input at that position may be the memory of the result with that number.
  void allowInPlace(int32_t position, int32_t result) {
    rt::Step &step = plan.steps.back();
    if (llvm::count(step.buffers, step.buffers[position]) == 1)
      step.overwritable.emplace_back(position, step.inputCount + result);
  }

  void addRoutine(Routine op) {
    addStep(op, {.work = rt::RoutineStep()});
    if (const rt::Routine *kind = op.describe().kind; kind && kind->worksInPlace) {
      allowInPlace(0, 0);
      plan.steps.back().bytes -= 2 * (bytesOf(op->getResult(0)) - bytesOf(op->getOperand(1)));
    }
  }

  /// Like a check, it can fail, and so comes before any write to an argument.
  void addHostStep(Operation *op, rt::Step step) {
    addStep(op, std::move(step));
    lastCheck = std::ssize(plan.steps) - 1;
  }

  LogicalResult addLoop(RepeatOp loop) {
    addHostStep(loop, {.work = rt::LoopStep(), .isLaunch = false});
    for (int32_t number : llvm::seq<int32_t>(loop.getNumResults()))
      allowInPlace(number + 1, number);
    return loop.getNative() ? success() : Planner(*loop.getBody()).run();
  }

  /// Checks keep the program's order, and each runs as soon as it can.
  void addReadyChecks() {
    auto isReady = [&](Value value) {
      value = throughReshapes(value);
      return isa<mlir::BlockArgument>(value) || buffers.contains(value);
    };
    for (; nextCheck < checks.size() && llvm::all_of(checks[nextCheck].getOperands(), isReady);
         ++nextCheck) {
      addStep(checks[nextCheck], {.work = rt::CheckStep(), .isLaunch = false});
      lastCheck = std::ssize(plan.steps) - 1;
    }
  }

  void moveChecks() {
    for (auto [number, op] : llvm::enumerate(ops)) {
      if (!isa<CheckOp>(op))
        continue;
      op->setOperands(llvm::map_to_vector(op->getOperands(), throughReshapes));
      if (number != 0)
        op->moveAfter(ops[number - 1]);
      else if (op != &block.front())
        op->moveBefore(&block.front());
    }
  }

  /// Without strides, the target is row-major.
  void addCopy(Value value, int32_t from, int32_t to, mlir::DenseI64ArrayAttr strides = {}) {
    if (sizeOf(value) == 0)
      return;
    mlir::OpBuilder builder(output);
    addStep(CopyOp::create(builder, value.getLoc(), value, Value(), nullptr, strides),
            {.work = rt::CopyStep(), .isLaunch = sizeOf(value) > 1}, from, to);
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

  /// Of an output that is read when the steps are done.
  int32_t keepToEnd(Value value) { return readAtEnd.emplace_back(detachedBuffer(value)); }

  /// Of an output that becomes the elements of the call's value with this number.
  int32_t fill(Value value, int64_t number) {
    Buffer result{Buffer::Result, number, bytesOf(value)};
    int32_t buffer = bufferOf(value);
    if (plan.buffers[buffer].kind == Buffer::Arena) {
      plan.buffers[buffer] = result;
      return buffer;
    }
    int32_t copy = addBuffer(result);
    addCopy(value, buffer, copy);
    return copy;
  }

  /// The last vector of a row reaches into the next, whose first load then waits for that store. A
  /// small tensor gains too little in place to make up for this.
  static bool stallsInPlace(Operation *op) {
    constexpr int64_t largestSmall = 1 << 14;
    auto kernel = dyn_cast<KernelOp>(op);
    return kernel && kernel.getExtents().size() > 1 && kernel.getExtents().back() % 16 != 0 &&
           sizeOf(kernel.getExtents()) <= largestSmall;
  }

  /// A carried value's memory passes to what overwrites it. The next round's values then lie in the
  /// memory of any carried one, or in a result, with which the loop swaps it.
  void placeCarried() {
    int64_t carried = output.getNumOperands() - 1;
    SmallVector<int32_t> outputs = buffersOf(output.getOperands());
    auto isCarried = [&](int32_t buffer) {
      return plan.buffers[buffer].kind == Buffer::Argument && plan.buffers[buffer].where < carried;
    };
    DenseSet<int32_t> isTaken(outputs.begin(), outputs.end());
    for (auto [time, step] : llvm::enumerate(plan.steps)) {
      if (stallsInPlace(ops[time]))
        continue;
      for (auto [input, result] : step.overwritable) {
        int32_t old = step.buffers[input];
        Buffer &fresh = plan.buffers[step.buffers[result]];
        if (isCarried(old) && std::cmp_equal(lastUses[old], time) && fresh.kind == Buffer::Arena &&
            step.buffers[result] != outputs.front() && isTaken.insert(old).second)
          fresh = plan.buffers[old];
      }
    }
    DenseSet<int64_t> passedOn;
    for (auto [position, value, buffer] : llvm::enumerate(output.getOperands(), outputs))
      outputBuffers.push_back(position != 0 && isCarried(buffer) &&
                                      passedOn.insert(plan.buffers[buffer].where).second
                                  ? buffer
                                  : fill(value, position));
  }

  void placeOutputs(DagOp dag) {
    outputBuffers.assign(output.getNumOperands(), -1);
    for (auto [number, value] : llvm::enumerate(itemsOf<ValueAttr>(dag.getValuesAttr())))
      for (int32_t position : value.getOutputs())
        outputBuffers[position] = isReadAtEnd(value) ? keepToEnd(output.getOperand(position))
                                                     : fill(output.getOperand(position), number);
    for (auto [position, value, buffer] : llvm::enumerate(output.getOperands(), outputBuffers))
      if (buffer < 0)
        buffer = dag.getValuesAttr() ? bufferOf(value) : fill(value, position);
  }

  struct Commit {
    Value value;
    int32_t buffer;
    int32_t target;
    ArrayRef<int32_t> sharers;
    rt::Layout layout;
    /// Null unless it replaces only some elements.
    Value positions;
    int32_t positionBuffer;
  };

  void addCopyTo(const Buffer &argument, const Commit &commit) {
    auto attribute = [&](rt::Dims dims) {
      return mlir::DenseI64ArrayAttr::get(output.getContext(), {dims.data(), dims.size()});
    };
    int32_t target = addBuffer(argument);
    if (!commit.positions)
      return addCopy(commit.value, commit.buffer, target, attribute(commit.layout.strides()));
    mlir::OpBuilder builder(output);
    addStep(CopyOp::create(builder, commit.value.getLoc(), commit.value, commit.positions,
                           attribute(commit.layout.shape()), attribute(commit.layout.strides())),
            {.work = rt::CopyStep()}, {commit.buffer, commit.positionBuffer}, target);
  }

  /// The buffer, after those that it replaces by updates in place. The first starts from the
  /// target.
  SmallVector<int32_t> versionsOf(int32_t buffer) {
    SmallVector<int32_t> versions = {buffer};
    for (int64_t time = producers[buffer];
         time >= 0 && isa<Routine>(ops[time]) && !plan.steps[time].overwritable.empty();
         time = producers[versions.back()]) {
      int32_t base = plan.steps[time].buffers.front();
      if (plan.buffers[base].kind != Buffer::Arena || lastUses[base] != time ||
          isNeededAtEnd.contains(base))
        break;
      versions.push_back(base);
    }
    std::ranges::reverse(versions);
    return versions;
  }

  bool mayWriteInPlace(const Commit &commit, int32_t buffer) {
    int64_t time = producers[buffer];
    if (plan.buffers[buffer].kind != Buffer::Arena || time <= lastCheck ||
        !commit.layout.isRowMajor() || commit.positions)
      return false;
    for (int32_t sharer : commit.sharers)
      if (sharer != commit.target &&
          (lastRead.lookup_or(sharer, -1) >= time || committed.contains(sharer)))
        return false;
    const rt::Step &step = plan.steps[time];
    auto position = [&](int32_t wanted) {
      return static_cast<int32_t>(llvm::find(step.buffers, wanted) - step.buffers.begin());
    };
    return lastRead.lookup_or(commit.target, -1) <= time &&
           llvm::all_of(ArrayRef(step.buffers).take_front(step.inputCount), [&](int32_t input) {
             const Buffer &source = plan.buffers[input];
             return source.kind != Buffer::Argument || source.where != commit.target ||
                    llvm::is_contained(step.overwritable,
                                       std::pair(position(input), position(buffer)));
           });
  }

  void placeCommits() {
    SmallVector<Commit, 0> commits;
    for (CommitOp op : llvm::to_vector(block.getOps<CommitOp>())) {
      Value value = op.getValue();
      Value positions = op.getPositions();
      auto target = static_cast<int32_t>(op.getArgument());
      const Buffer &source = plan.buffers[bufferOf(value)];
      if (source.kind == Buffer::Argument && source.where == target && !positions)
        continue;
      commits.push_back({value, detachedBuffer(value), target,
                         op.getSharers().value_or(ArrayRef<int32_t>()),
                         layoutOf(op.getWithin().value_or(shapeOf(value)), op.getStrides()),
                         positions, positions ? detachedBuffer(positions) : -1});
      committed.insert(target);
      isNeededAtEnd.insert(commits.back().buffer);
      isNeededAtEnd.insert(commits.back().positionBuffer);
    }
    isNeededAtEnd.insert_range(readAtEnd);
    plan.firstCommit = plan.steps.size();
    for (const Commit &commit : commits) {
      Buffer argument{Buffer::Argument, commit.target, bytesOf(commit.value),
                      commit.sharers.empty() ? commit.target : commit.sharers.front()};
      SmallVector<int32_t> versions = versionsOf(commit.buffer);
      if (plan.buffers[commit.buffer].kind != Buffer::Arena ||
          !mayWriteInPlace(commit, versions.front()))
        versions = {commit.buffer};
      if (mayWriteInPlace(commit, versions.front())) {
        for (int32_t version : versions)
          plan.buffers[version] = argument;
        plan.firstCommit = std::min<size_t>(plan.firstCommit, producers[versions.front()]);
      } else {
        addCopyTo(argument, commit);
      }
    }
  }

  mlir::Block &block;
  OutputOp output;
  SmallVector<CheckOp> checks;
  /// With buffers, steps and a schedule alone.
  rt::Plan plan;
  /// By step.
  SmallVector<Operation *> ops;
  SmallVector<int32_t> outputBuffers;
  SmallVector<int32_t> readAtEnd;

  DenseMap<Value, int32_t> buffers;
  /// By buffer, the step that writes it and the last one that reads it.
  std::vector<int64_t> producers;
  std::vector<int64_t> lastUses;
  DenseSet<int32_t> isNeededAtEnd;
  /// By number in the signature, the last step that reads what the argument held at first.
  DenseMap<int64_t, int64_t> lastRead;
  DenseSet<int32_t> committed;
  size_t nextCheck = 0;
  int64_t lastCheck = -1;
};

} // namespace

LogicalResult planDag(DagOp dag) {
  if (!dag.getFused())
    return mlir::emitError(dag.getLoc(), "run oblea-fuse first");
  return dag.getPlanAttr() ? success() : Planner(*dag.getBody()).run();
}

} // namespace oblea
