// The ops that only steer gradients, and stand for their first operand.
#include "passes/rules/Models.h"

namespace oblea::rules {

using namespace ir;

template <> struct Rules<VariableOp> : PassesGradients {
  static void pullBack(VariableOp, Pullback &back) {
    back.give(0, [&] { return back.gradient(); });
  }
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

template void attach<VariableOp>(mlir::MLIRContext &);
template void attach<DetachOp>(mlir::MLIRContext &);
template void attach<SlopeOp>(mlir::MLIRContext &);

} // namespace oblea::rules
