// The ops that only steer gradients, and stand for their first operands.
#include "mlir-dialects/Reporting.h"
#include "passes/autodiff/Linearity.h"
#include "passes/dag/Round.h"
#include "passes/rules/Models.h"

namespace oblea::rules {

using namespace ir;

template <> struct Rules<VariableOp> : PassesGradients {
  static void pullBack(VariableOp, Pullback &back) {
    back.give(0, [&] { return back.gradient(); });
  }
  static Value pushForward(VariableOp, Pushforward &forward) { return forward.tangent(0); }
  static Value batch(VariableOp op, Batcher &items) { return items.full(op.getSource()); }
  static int64_t axisAfter(VariableOp, unsigned, int64_t axis) { return axis; }
};

template <> struct Rules<DetachOp> {
  static bool passesGradient(DetachOp op, unsigned, uint64_t depth) {
    return op.getDepth() != 0 && op.getDepth() < depth;
  }
  static void pullBack(DetachOp, Pullback &back) {
    back.give(0, [&] { return back.gradient(); });
  }
  static Value pushForward(DetachOp, Pushforward &forward) { return forward.tangent(0); }
  static Value batch(DetachOp op, Batcher &items) {
    return items.dag.detach(items.full(op.getSource()), op.getDepth());
  }
  static int64_t axisAfter(DetachOp, unsigned, int64_t axis) { return axis; }
};

template <> struct Rules<SlopeOp> {
  static constexpr unsigned source = 1;

  static bool passesGradient(SlopeOp, unsigned operand, uint64_t) { return operand == source; }
  static void pullBack(SlopeOp op, Pullback &back) {
    back.give(source,
              [&] { return back.dag.map(MapKind::Chain, {back.gradient(), op.getSlope()}); });
  }
  static Value pushForward(SlopeOp op, Pushforward &forward) {
    DagBuilder &dag = forward.dag;
    return dag.sumTo(dag.map(MapKind::Chain, {forward.tangent(source), op.getSlope()}),
                     shapeOf(op));
  }
  static Value batch(SlopeOp op, Batcher &items) {
    DagBuilder &dag = items.dag;
    Shape shape = items.stacked(op);
    shape.insert(shape.begin() + 1, rankOf(op.getSource()) - rankOf(op), 1);
    Value value = dag.reshape(items.full(op.getValue()), shape);
    return dag.reshape(dag.slope(value, items.full(op.getSource()), items.full(op.getSlope())),
                       items.stacked(op));
  }
  /// An axis that it reduces changes its extent.
  static int64_t axisAfter(SlopeOp op, unsigned operand, int64_t axis) {
    return rankOf(op.getOperand(operand)) == rankOf(op) ? axis : -1;
  }
};

template <> struct Rules<CustomOp> {
  /// A path through the values is one that the rule knows nothing of, and is reported.
  static bool passesGradient(CustomOp op, unsigned operand, uint64_t) {
    return operand < op.getNumResults() + op.countSources();
  }
  static void reportUncovered(CustomOp op) {
    (void)report(op.getLoc(), rt::ErrorCode::UnsupportedBody,
                 "this function's @Pullback rule covers only its parameters that are floats or "
                 "tensors, but its result depends on a weight that it reaches in another way; "
                 "pass that weight as a parameter");
  }
  static SmallVector<Value> applyRule(DagBuilder &dag, CustomOp op, ArrayRef<Value> gradients) {
    SmallVector<Value> inputs(op.getResults());
    llvm::append_range(inputs, gradients);
    llvm::append_range(inputs, op.getOthers());
    return inlineBody(dag, op, inputs);
  }

  static void pullBack(CustomOp op, Pullback &back) {
    auto results = llvm::seq(op.getNumResults());
    if (llvm::any_of(results, [&](unsigned value) { return back.needsGradient(value); })) {
      reportUncovered(op);
      return back.fail();
    }
    auto gradients =
        llvm::map_to_vector(results, [&](unsigned result) { return back.gradient(result); });
    for (auto [number, part] : llvm::enumerate(applyRule(back.dag, op, gradients)))
      back.give(op.getNumResults() + number, [&] { return part; });
  }

  /// The rule is linear in the gradients, and this is its transpose: its own gradient by them.
  static SmallVector<Value> pushForward(CustomOp op, Pushforward &forward) {
    DagBuilder &dag = forward.dag;
    if (llvm::any_of(llvm::seq(op.getNumResults()),
                     [&](unsigned value) { return forward.tangent(value); })) {
      reportUncovered(op);
      forward.fail();
      return {};
    }
    if (!isTransposable(op)) {
      (void)report(
          op.getLoc(), rt::ErrorCode::UnsupportedBody,
          "forward mode needs this function's @Pullback rule to be linear in the gradient, "
          "with no branch and no loop condition on it; use Vjp or Jacobian, or let the "
          "rule take a fixed number of rounds");
      forward.fail();
      return {};
    }
    auto probes = llvm::map_to_vector(op.getResults(), [&](Value result) {
      return dag.variable(dag.zeros(shapeOf(result), elementOf(result)));
    });
    SmallVector<Pullback::Seed> seeds;
    for (auto [number, part] : llvm::enumerate(applyRule(dag, op, probes)))
      if (Value tangent = forward.tangent(op.getNumResults() + number))
        seeds.emplace_back(part, tangent);
    mlir::FailureOr<SmallVector<Value>> tangents =
        Pullback(dag, forward.depth, forward.mostNodes).sweep(seeds, probes);
    if (failed(tangents))
      forward.fail();
    return tangents.value_or(SmallVector<Value>());
  }

  static SmallVector<Value> batch(CustomOp op, Batcher &items) {
    DagBuilder &dag = items.dag;
    auto full = [&](Value value) { return items.full(value); };
    auto values = llvm::map_to_vector(op.getValues(), full);
    auto sources = llvm::map_to_vector(op.getSources(), full);
    SmallVector<Value> standIns;
    for (Value value : llvm::concat<Value>(values, values))
      standIns.push_back(dag.variable(value));
    Batcher inner(dag, items.count);
    inner.active = items.active;
    SmallVector<Value> inputs;
    for (auto [number, all] : llvm::enumerate(standIns))
      inner.bind(inputs.emplace_back(dag.variable(op.getValues()[number % values.size()])), all);
    for (Value other : op.getOthers()) {
      inputs.push_back(items.lookUp(other) ? dag.variable(other) : other);
      if (items.lookUp(other))
        inner.bind(inputs.back(), items.lookUp(other));
    }
    SmallVector<Value> parts = inlineBody(dag, op, inputs);
    if (failed(inner.sweep(parts))) {
      items.fail();
      return {};
    }
    dag.origin = Origin(op);
    return buildCustom(dag, values, sources, standIns,
                       llvm::map_to_vector(parts, [&](Value part) { return inner.full(part); }));
  }
  static int64_t axisAfter(CustomOp, unsigned, int64_t) { return -1; }
};

template void attach<CustomOp>(mlir::MLIRContext &);
template void attach<VariableOp>(mlir::MLIRContext &);
template void attach<DetachOp>(mlir::MLIRContext &);
template void attach<SlopeOp>(mlir::MLIRContext &);

} // namespace oblea::rules
