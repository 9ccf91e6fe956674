#include "passes/autodiff/LoopGradient.h"

#include "passes/autodiff/Paths.h"
#include "passes/dag/Interfaces.h"
#include "passes/dag/Round.h"
#include "llvm/ADT/SetVector.h"

namespace oblea {
namespace {

using namespace ir;

class LoopGradient {
public:
  LoopGradient(RepeatOp loop, Pullback &back)
      : loop(loop), back(back), dag(back.dag), carried(loop.getNumResults()), first(dag.size()) {
    for (auto [number, operand] : llvm::enumerate(loop.getInputs())) {
      inputs.push_back(dag.variable(operand));
      if (number >= carried)
        unchanged.map(inputs.back(), operand);
      if (number >= carried && back.isFixed(number + 1))
        fixed.insert(inputs.back());
    }
    outputs = inlineBody(dag, loop, inputs);
    end = dag.size();
  }

  void run() {
    SmallVector<unsigned> needed = inputsWithGradients();
    // What is not carried gets the sum over all rounds, so its gradient starts from the sum so far.
    SmallVector<Pullback::Seed> seeds;
    SmallVector<Value> variables;
    for (unsigned number : needed) {
      Value input = variables.emplace_back(inputs[number]);
      seeds.emplace_back(number < carried ? outputs[number + 1] : input,
                         dag.variable(dag.zeros(shapeOf(input), elementOf(input))));
    }
    Origin origin = dag.origin;
    mlir::FailureOr<SmallVector<Value>> gradients = back.forRound(fixed).sweep(seeds, variables);
    if (failed(gradients))
      return back.fail();
    dag.origin = origin;

    DenseSet<Value> incoming(llvm::from_range, llvm::make_second_range(seeds));
    llvm::SetVector<Value> saved;
    SmallVector<Operation *> nodes = nodesBehind(dag, *gradients, [&](Value value) {
      if (dag.numberOf(value) < first || unchanged.contains(value) || incoming.contains(value))
        return true;
      if (dag.numberOf(value) >= end || !isWorthSaving(value))
        return false;
      saved.insert(value);
      return true;
    });
    Value tape = record(saved.getArrayRef());

    Round round(dag);
    mlir::IRMapping mapping = unchanged;
    Value unread = round.carry(tape);
    for (auto [number, seed] : llvm::zip(needed, seeds))
      mapping.map(seed.second,
                  round.carry(number < carried ? back.gradient(number) : back.take(number + 1)));
    auto pop =
        dag.append<PopOp>(tape.getType(), mlir::ValueRange(saved.getArrayRef()).getTypes(), unread);
    mapping.map(saved, pop.getEntries());
    copyNodes(dag, nodes, mapping);
    round.carryOn(unread, pop.getRest());
    for (auto [seed, gradient] : llvm::zip(seeds, *gradients))
      round.carryOn(mapping.lookup(seed.second), mapping.lookupOrDefault(gradient));
    round.close(hasRecords(tape), hasRecords(pop.getRest()));
    for (auto [number, seed] : llvm::zip(needed, seeds))
      back.give(number + 1, [&] { return round.resultOf(mapping.lookup(seed.second)); });
  }

private:
  Value hasRecords(Value tape) {
    return dag.map(MapKind::Ne, {tape, dag.number(elementOf(tape), 0)});
  }

  /// Those that, in some round, depend on a variable and reach a result that has a gradient.
  SmallVector<unsigned> inputsWithGradients() {
    llvm::SetVector<Value> active;
    for (auto [number, input] : llvm::enumerate(inputs))
      if (back.needsGradient(number + 1))
        active.insert(input);
    ArrayRef<Value> next = ArrayRef(outputs).drop_front();
    for (size_t known = 0; std::exchange(known, active.size()) != active.size();) {
      DenseSet<Operation *> path(llvm::from_range,
                                 nodesBetween(dag, active.getArrayRef(), next, back.depth));
      for (auto [input, value] : llvm::zip(inputs, next))
        if (path.contains(value.getDefiningOp()) && !elementOf(value).isInteger() && value != input)
          active.insert(input);
    }

    DenseSet<Value> reached;
    for (unsigned number : llvm::seq(carried))
      if (back.hasGradient(number))
        reached.insert(inputs[number]);
    for (size_t known = 0; std::exchange(known, reached.size()) != reached.size();) {
      SmallVector<Value> roots;
      for (auto [input, value] : llvm::zip(inputs, next))
        if (reached.contains(input) && active.contains(input))
          roots.push_back(value);
      reached.insert_range(roots);
      for (Operation *op : nodesBetween(dag, active.getArrayRef(), roots, back.depth))
        for (auto [number, operand] : llvm::enumerate(op->getOperands()))
          if (passesGradient(op, number, back.depth))
            reached.insert(operand);
    }
    return llvm::filter_to_vector(llvm::seq<unsigned>(inputs.size()), [&](unsigned number) {
      return active.contains(inputs[number]) && reached.contains(inputs[number]);
    });
  }

  /// For a value of the forward round, which else is computed again from what it follows from.
  bool isWorthSaving(Value value) const {
    Operation *op = value.getDefiningOp();
    // On a tape, the values under a rule of the program's own would seem to depend on all else.
    if (dag.numberOf(value) < first + inputs.size() || isa<ReduceOp, CustomOp>(op) ||
        op->hasTrait<trait::StepOfItsOwn>())
      return true;
    if (isa<View>(op)) {
      Value source = op->getOperand(0);
      bool isPart = sizeOf(value) < sizeOf(source);
      while (source.getDefiningOp<View>())
        source = source.getDefiningOp()->getOperand(0);
      // A carried tensor gets onto the tape without a copy, and serves all its views.
      bool isMostOfCarried = llvm::is_contained(ArrayRef(inputs).take_front(carried), source) &&
                             8 * sizeOf(value) >= 7 * sizeOf(source);
      return isPart && !isMostOfCarried && !fixed.contains(source);
    }
    // Positions follow cheaply from the counter, and a whole tensor is cheaper to compute than to
    // read back.
    return sizeOf(value) == 1 && llvm::any_of(op->getOperands(), [](Value operand) {
             return !elementOf(operand).isInteger();
           });
  }

  /// Has the loop push the values in each round, and gives the tape.
  Value record(ArrayRef<Value> values) {
    unsigned spare = carried - loop.getSpares();
    loop.setSpares(loop.getSpares() - 1);
    outputs[spare + 1] = dag.append<PushOp>(inputs[spare].getType(), inputs[spare], values);
    // A loop inside this one has been made to record too, in its copy.
    outline(dag, loop, inputs, outputs);
    return loop.getResult(spare);
  }

  RepeatOp loop;
  Pullback &back;
  DagBuilder &dag;
  unsigned carried;
  /// The numbers of the nodes of a copy of the forward round, which start with its inputs.
  size_t first;
  size_t end = 0;
  SmallVector<Value> inputs;
  SmallVector<Value> outputs;
  /// From the inputs that are not carried to the loop's operands.
  mlir::IRMapping unchanged;
  DenseSet<Value> fixed;
};

} // namespace

void pullBackLoop(RepeatOp loop, Pullback &back) {
  if (loop.getSpares() != 0)
    return LoopGradient(loop, back).run();
  (void)reportMissingRule(loop, "tape left for a gradient that is nested so deep");
  back.fail();
}

} // namespace oblea
