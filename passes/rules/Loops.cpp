// Loops and their tapes. Pushing and popping are each other's derivatives, so a loop can be
// differentiated to any order.
#include "passes/autodiff/LoopGradient.h"
#include "passes/autodiff/Paths.h"
#include "passes/dag/Round.h"
#include "passes/rules/Models.h"

namespace oblea::rules {

using namespace ir;

namespace {

struct KeepsNoAxis : PassesGradients {
  static int64_t axisAfter(Operation *, unsigned, int64_t) { return -1; }
};

/// Only these have a place in the record of a tape's gradient or tangent.
bool isFloat(Value entry) { return !elementOf(entry).isInteger(); }

/// Which of a loop's inputs differ between the items in some round, and whether they leave the loop
/// at different times.
std::pair<SmallVector<bool>, bool> findDifferences(RepeatOp loop, Batcher &items) {
  DenseSet<Value> differs;
  for (auto [operand, input] : llvm::zip(loop.getInputs(), loop.getBody()->getArguments()))
    if (items.lookUp(operand))
      differs.insert(input);
  bool isRagged = false;
  for (size_t known = -1; std::exchange(known, differs.size()) != differs.size();) {
    for (Operation &op : *loop.getBody())
      if (llvm::any_of(op.getOperands(), [&](Value operand) { return differs.contains(operand); }))
        differs.insert_range(op.getResults());
    isRagged = items.lookUp(loop.getEnter()) || differs.contains(loop.getAgain());
    for (auto [input, next] : llvm::zip(loop.getBody()->getArguments(), loop.getNext()))
      if (next != input && (isRagged || differs.contains(next)))
        differs.insert(input);
  }
  return {llvm::map_to_vector(loop.getBody()->getArguments(),
                              [&](Value input) { return differs.contains(input); }),
          isRagged};
}

/// Which of a loop's inputs have a tangent in some round.
SmallVector<bool> findMoving(RepeatOp loop, Pushforward &forward) {
  DenseSet<Value> moving;
  for (mlir::BlockArgument input : loop.getBody()->getArguments())
    if (forward.tangent(input.getArgNumber() + 1))
      moving.insert(input);
  for (size_t known = 0; std::exchange(known, moving.size()) != moving.size();) {
    for (Operation &op : loop.getBody()->without_terminator())
      for (auto [number, operand] : llvm::enumerate(op.getOperands()))
        if (moving.contains(operand) && passesGradient(&op, number, forward.depth))
          moving.insert_range(llvm::make_filter_range(op.getResults(), isFloat));
    for (auto [input, next] : llvm::zip(loop.getBody()->getArguments(), loop.getNext()))
      if (moving.contains(next))
        moving.insert(input);
  }
  return llvm::map_to_vector(loop.getBody()->getArguments(),
                             [&](Value input) { return moving.contains(input); });
}

} // namespace

template <> struct Rules<RepeatOp> : KeepsNoAxis {
  static void pullBack(RepeatOp op, Pullback &back) { pullBackLoop(op, back); }

  /// One loop carries the values and their tangents, so it keeps nothing of earlier rounds.
  static SmallVector<Value> pushForward(RepeatOp op, Pushforward &forward) {
    DagBuilder &dag = forward.dag;
    Round round(dag);
    Pushforward inner(dag, forward.depth, forward.mostNodes);
    SmallVector<Value> inputs(op.getInputs());
    SmallVector<Value> tangents(op.getNumResults());
    for (auto [number, input, moves] : llvm::enumerate(inputs, findMoving(op, forward))) {
      Value tangent = moves ? forward.tangentOrZeros(number + 1) : Value();
      if (number < op.getNumResults()) {
        input = round.carry(input);
        tangent = tangents[number] = moves ? round.carry(tangent) : Value();
      } else if (moves) {
        input = dag.variable(input);
      }
      if (moves)
        inner.bind(input, tangent);
    }
    SmallVector<Value> outputs = inlineBody(dag, op, inputs);
    if (failed(inner.sweep(outputs))) {
      forward.fail();
      return {};
    }
    for (auto [input, tangent, next] : llvm::zip(inputs, tangents, llvm::drop_begin(outputs))) {
      round.carryOn(input, inner.primalOf(next));
      if (tangent)
        round.carryOn(tangent, inner.tangentOf(next));
    }
    dag.origin = Origin(op);
    round.close(op.getEnter(), inner.primalOf(outputs[0]));
    for (auto [number, tangent] : llvm::enumerate(tangents)) {
      forward.replace(number, round.resultOf(inputs[number]));
      tangent = tangent ? round.resultOf(tangent) : tangent;
    }
    return tangents;
  }

  /// The loop goes on while any item is in it. The others keep what they carry.
  static SmallVector<Value> batch(RepeatOp op, Batcher &items) {
    DagBuilder &dag = items.dag;
    auto [differs, isRagged] = findDifferences(op, items);
    Value enter = isRagged ? items.full(op.getEnter()) : op.getEnter();
    if (isRagged && items.active)
      enter = dag.map(MapKind::And, {enter, items.active});
    SmallVector<Value> starts(op.getInputs());
    for (auto [start, isOwn] : llvm::zip(starts, differs))
      start = isOwn ? items.full(start) : start;

    Round round(dag);
    Batcher inner(dag, items.count);
    inner.active = isRagged ? round.carry(enter) : items.active;
    SmallVector<Value> carried;
    SmallVector<Value> inputs;
    for (auto [number, start, operand] : llvm::enumerate(starts, op.getInputs())) {
      Value all = number < op.getNumResults() ? carried.emplace_back(round.carry(start)) : start;
      inputs.push_back(differs[number] ? dag.variable(operand) : all);
      if (differs[number])
        inner.bind(inputs.back(), all);
    }
    SmallVector<Value> outputs = inlineBody(dag, op, inputs);
    if (failed(inner.sweep(outputs))) {
      items.fail();
      return {};
    }
    for (auto [before, output, isOwn] : llvm::zip(carried, llvm::drop_begin(outputs), differs)) {
      Value next = isOwn ? inner.full(output) : output;
      if (isOwn && isRagged)
        next = dag.select(
            dag.reshape(inner.active, withExtent(Shape(rankOf(next), 1), 0, items.count)), next,
            before);
      round.carryOn(before, next);
    }
    Value again = outputs[0];
    if (isRagged) {
      auto any = [&](Value flags) { return dag.reduceToScalar(ReduceKind::Max, flags); };
      again = dag.map(MapKind::And, {inner.active, inner.full(again)});
      round.carryOn(inner.active, again);
      again = any(again);
      enter = any(enter);
    }
    round.close(enter, again);
    SmallVector<Value> results;
    for (auto [standIn, isOwn] : llvm::zip(carried, differs))
      results.push_back(isOwn ? round.resultOf(standIn) : Value());
    return results;
  }
};

template <> struct Rules<PushOp> : KeepsNoAxis {
  static void pullBack(PushOp op, Pullback &back) {
    auto floats = llvm::filter_to_vector(op.getEntries(), isFloat);
    auto pop =
        back.dag.append<PopOp>(op.getType(), mlir::ValueRange(floats).getTypes(), back.gradient());
    unsigned next = 0;
    for (auto [number, operand] : llvm::enumerate(op->getOperands()))
      if (isFloat(operand))
        back.give(number, [entry = pop->getResult(next++)] { return entry; });
  }
  static Value pushForward(PushOp op, Pushforward &forward) {
    SmallVector<Value> tangents;
    for (auto [number, operand] : llvm::enumerate(op->getOperands()))
      if (isFloat(operand))
        tangents.push_back(forward.tangentOrZeros(number));
    return forward.dag.append<PushOp>(op.getType(), tangents[0], ArrayRef(tangents).drop_front());
  }
  static Value batch(PushOp op, Batcher &items) {
    auto all = llvm::map_to_vector(op->getOperands(), [&](Value one) { return items.full(one); });
    return items.dag.append<PushOp>(all[0].getType(), all[0], ArrayRef(all).drop_front());
  }
};

template <> struct Rules<PopOp> : KeepsNoAxis {
  static void pullBack(PopOp op, Pullback &back) {
    SmallVector<Value> gradients;
    for (mlir::OpResult result : op->getResults())
      if (isFloat(result))
        gradients.push_back(back.gradient(result.getResultNumber()));
    back.give(0, [&] {
      return back.dag.append<PushOp>(op.getTape().getType(), gradients[0],
                                     ArrayRef(gradients).drop_front());
    });
  }
  static SmallVector<Value> pushForward(PopOp op, Pushforward &forward) {
    auto floats = llvm::filter_to_vector(mlir::ValueRange(op.getEntries()), isFloat);
    auto pop = forward.dag.append<PopOp>(op.getTape().getType(),
                                         mlir::ValueRange(floats).getTypes(), forward.tangent(0));
    unsigned next = 0;
    return llvm::map_to_vector(op->getResults(), [&](Value result) {
      return isFloat(result) ? Value(pop->getResult(next++)) : Value();
    });
  }
  static SmallVector<Value> batch(PopOp op, Batcher &items) {
    Value tapes = items.full(op.getTape());
    auto types = llvm::map_to_vector(op.getEntries(), [&](Value entry) -> Type {
      return mlir::RankedTensorType::get(items.stacked(entry), elementOf(entry));
    });
    return items.dag.append<PopOp>(tapes.getType(), types, tapes)->getResults();
  }
};

template void attach<RepeatOp>(mlir::MLIRContext &);
template void attach<PushOp>(mlir::MLIRContext &);
template void attach<PopOp>(mlir::MLIRContext &);

} // namespace oblea::rules
