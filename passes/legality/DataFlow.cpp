// A variable that is written under a branch on data becomes data where the paths meet again, not
// before: inside one arm, a counter is as static as it was outside.
#include "passes/legality/DataFlow.h"

#include "llvm/ADT/BitVector.h"

namespace oblea::legality {
namespace {

/// The facts of all variables at one point of the function.
struct State {
  bool reached = false;
  llvm::BitVector data;
  llvm::BitVector local;

  /// Returns whether anything was new.
  bool join(const State &other) {
    if (!other.reached || (reached && !other.data.test(data) && !other.local.test(local)))
      return false;
    if (!reached) {
      *this = other;
      return true;
    }
    data |= other.data;
    local |= other.local;
    return true;
  }
};

/// One pass over a loop.
struct Round {
  /// How many branches on data enclose the loop itself.
  size_t outerBranches = 0;
  State broken;
  State continued;
  /// Where in `writes` the first branch on data that continues begins. From there on, data decides
  /// whether the round's statements run.
  std::optional<size_t> skippableFrom;
  bool breaksOnData = false;
  bool exitsOnData = false;
  bool exitsOtherwise = false;
};

bool isAlwaysTrue(Value condition) {
  auto constant = condition.getDefiningOp<ir::ConstantOp>();
  auto number = constant ? dyn_cast_or_null<mlir::IntegerAttr>(constant.getValueAttr()) : nullptr;
  return number && !number.getValue().isZero();
}

class Tracer {
public:
  explicit Tracer(FlowObserver observer) : observer(observer) {}

  Facts run(ir::FuncOp function, ArrayRef<Facts> arguments) {
    function.walk([&](ir::VarOp variable) { numbers.try_emplace(variable, numbers.size()); });
    state = {true, llvm::BitVector(numbers.size()), llvm::BitVector(numbers.size())};
    for (auto [parameter, facts] : llvm::zip(function.getRegion().getArguments(), arguments))
      values[parameter] = facts;
    trace(function.getRegion());
    return result;
  }

private:
  Facts factsOf(Value value) const {
    Facts facts = values.lookup(value);
    facts.data =
        isa<mlir::FloatType>(value.getType()) || (facts.data && ir::isScalar(value.getType()));
    facts.local = facts.local || !ir::isReference(value.getType());
    return facts;
  }

  void trace(mlir::Region &region) {
    for (Operation &op : region.getOps())
      trace(&op);
  }

  void trace(Operation *op) {
    if (auto variable = dyn_cast<ir::VarOp>(op))
      return assign(variable, {});
    if (auto write = dyn_cast<ir::WriteOp>(op))
      return assign(write.getVar(), factsOf(write.getValue()));
    if (auto scope = dyn_cast<ir::ScopeOp>(op))
      return trace(scope.getRegion());
    if (auto branch = dyn_cast<ir::IfOp>(op))
      return traceBranch(branch);
    if (auto loop = dyn_cast<ir::LoopOp>(op))
      return traceLoop(loop);
    if (isa<ir::ReturnOp, ir::BreakOp, ir::ContinueOp>(op))
      return traceJump(op);
    if (auto read = dyn_cast<ir::ReadOp>(op)) {
      unsigned number = numbers.lookup(read.getVar());
      values[read] = {state.data.test(number), state.local.test(number)};
      return;
    }
    // An assertion can bound a loop as well as a `break` can.
    if (auto builtin = dyn_cast<ir::BuiltinOp>(op); builtin && builtin.getBuiltin() == "fail")
      for (Round &round : rounds)
        round.exitsOtherwise = round.exitsOtherwise || !isUnderData(round);
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value value) { return factsOf(value); });
    Facts facts = observer.visit(op, operands);
    if (op->getNumResults())
      values[op->getResult(0)] = facts;
  }

  void assign(Value variable, Facts facts) {
    unsigned number = numbers.lookup(variable);
    state.data[number] = facts.data;
    state.local[number] = facts.local;
    writes.push_back(number);
  }

  void markWritesAsData(size_t first) {
    for (unsigned number : ArrayRef(writes).drop_front(first))
      state.data.set(number);
  }

  bool isUnderData(const Round &round) const {
    return dataBranches.size() > round.outerBranches || round.skippableFrom;
  }

  void traceBranch(ir::IfOp branch) {
    bool onData = factsOf(branch.getCondition()).data;
    size_t firstWrite = writes.size();
    if (onData)
      dataBranches.push_back(firstWrite);
    State other = state;
    trace(branch.getThenRegion());
    std::swap(state, other);
    trace(branch.getElseRegion());
    bool merges = state.reached && other.reached;
    state.join(other);
    if (!onData)
      return;
    dataBranches.pop_back();
    if (merges)
      markWritesAsData(firstWrite);
  }

  void traceJump(Operation *jump) {
    if (isa<ir::ReturnOp>(jump)) {
      Facts value = jump->getNumOperands() ? factsOf(jump->getOperand(0)) : Facts();
      bool chosenByData = !dataBranches.empty();
      for (Round &round : rounds) {
        (isUnderData(round) ? round.exitsOnData : round.exitsOtherwise) = true;
        chosenByData = chosenByData || round.skippableFrom || round.breaksOnData;
      }
      result = {result.data || value.data || chosenByData, result.local || value.local};
    } else if (!rounds.empty() && isa<ir::BreakOp>(jump)) {
      Round &round = rounds.back();
      (isUnderData(round) ? round.exitsOnData : round.exitsOtherwise) = true;
      round.breaksOnData = round.breaksOnData || isUnderData(round);
      round.broken.join(state);
    } else if (!rounds.empty()) {
      Round &round = rounds.back();
      if (!round.skippableFrom && isUnderData(round))
        round.skippableFrom = dataBranches[round.outerBranches];
      round.continued.join(state);
    }
    state.reached = false;
  }

  /// Traces the test, and adds the state in which it fails to `after`. Returns the condition.
  Value traceTest(ir::LoopOp loop, State &after) {
    trace(loop.getTest());
    auto tests = loop.getTest().getOps<ir::ConditionOp>();
    Value condition = tests.empty() ? Value() : (*tests.begin()).getCondition();
    if (!condition || !isAlwaysTrue(condition))
      after.join(state);
    return condition;
  }

  void traceLoop(ir::LoopOp loop) {
    // Resuming from the last visit's fixed point keeps nested loops from multiplying their passes.
    State head = heads.lookup(loop);
    head.join(state);
    State after;
    Round round;
    Value condition;
    size_t firstWrite = writes.size();
    do {
      writes.resize(firstWrite);
      if (head.reached)
        state = head;
      if (!loop.getBodyFirst())
        condition = traceTest(loop, after);
      rounds.push_back({.outerBranches = dataBranches.size()});
      trace(loop.getAction());
      round = rounds.pop_back_val();
      state.join(round.continued);
      if (round.skippableFrom)
        markWritesAsData(*round.skippableFrom);
      trace(loop.getStep());
      if (loop.getBodyFirst())
        condition = traceTest(loop, after);
      after.join(round.broken);
    } while (head.join(state));
    heads[loop] = std::move(head);

    state.reached = false;
    state.join(after);
    if (condition && factsOf(condition).data)
      observer.loopOnData(loop, false);
    else if (condition && isAlwaysTrue(condition) && round.exitsOnData && !round.exitsOtherwise)
      observer.loopOnData(loop, true);
    else if (round.breaksOnData)
      markWritesAsData(firstWrite);
  }

  FlowObserver observer;
  DenseMap<Value, unsigned> numbers;
  DenseMap<Value, Facts> values;
  DenseMap<Operation *, State> heads;
  State state;
  Facts result{.data = false, .local = false};
  /// The variables that have been written, in order.
  std::vector<unsigned> writes;
  /// For each enclosing branch on data, where it begins in `writes`.
  SmallVector<size_t> dataBranches;
  SmallVector<Round, 2> rounds;
};

} // namespace

Facts traceFlow(ir::FuncOp function, ArrayRef<Facts> arguments, FlowObserver observer) {
  return Tracer(observer).run(function, arguments);
}

} // namespace oblea::legality
