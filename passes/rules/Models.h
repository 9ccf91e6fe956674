// Turns the static functions of `Rules<Op>` into the op's interfaces. Each is named after a method
// in passes/dag/Interfaces.td and takes the op first. One that is missing does not compile.
#pragma once

#include "passes/autodiff/Batcher.h"
#include "passes/autodiff/Pullback.h"
#include "passes/autodiff/Pushforward.h"
#include "passes/dag/Interfaces.h"
#include "passes/rules/Families.h"

namespace oblea::rules {

template <typename Op> struct Rules;

/// A base for the rules of an op that passes a gradient to each operand of floats.
struct PassesGradients {
  static bool passesGradient(Operation *, unsigned, uint64_t) { return true; }
};

/// The same for one that is linear in those operands.
struct Linear : PassesGradients {
  static Value pushForward(Operation *op, Pushforward &forward) { return forward.applyLinear(op); }
};

/// A base for the rules of an op that works along its `axis`, and keeps the others apart.
struct AlongAxis {
  static int64_t axisAfter(auto op, unsigned, int64_t axis) {
    return axis == op.getAxis() ? -1 : axis;
  }
};

template <typename Op>
struct DifferentiableModel : Differentiable::ExternalModel<DifferentiableModel<Op>, Op> {
  bool passesGradient(Operation *op, unsigned operand, uint64_t depth) const {
    return Rules<Op>::passesGradient(cast<Op>(op), operand, depth);
  }
  void pullBack(Operation *op, Pullback &back) const { Rules<Op>::pullBack(cast<Op>(op), back); }
  SmallVector<Value> pushForward(Operation *op, Pushforward &forward) const {
    return {Rules<Op>::pushForward(cast<Op>(op), forward)};
  }
};

template <typename Op> struct BatchableModel : Batchable::ExternalModel<BatchableModel<Op>, Op> {
  SmallVector<Value> batch(Operation *op, Batcher &items) const {
    return {Rules<Op>::batch(cast<Op>(op), items)};
  }
  int64_t axisAfter(Operation *op, unsigned operand, int64_t axis) const {
    return Rules<Op>::axisAfter(cast<Op>(op), operand, axis);
  }
};

template <typename Op> struct ViewModel : View::ExternalModel<ViewModel<Op>, Op> {
  const Position *locate(Operation *op, IndexSpace &space, const Position *at, Value index) const {
    return Rules<Op>::locate(cast<Op>(op), space, at, index);
  }
  bool hasZeros(Operation *) const { return Rules<Op>::hasZeros; }
  bool showsAll(Operation *) const { return Rules<Op>::showsAll; }
};

template <typename Op> struct RoutineModel : Routine::ExternalModel<RoutineModel<Op>, Op> {
  rt::RoutineStep describe(Operation *op) const { return Rules<Op>::describe(cast<Op>(op)); }
};

template <typename Op> void attach(mlir::MLIRContext &context) {
  Op::template attachInterface<DifferentiableModel<Op>, BatchableModel<Op>>(context);
  if constexpr (Op::template hasTrait<ir::trait::IsView>())
    Op::template attachInterface<ViewModel<Op>>(context);
  if constexpr (Op::template hasTrait<ir::trait::IsRoutine>())
    Op::template attachInterface<RoutineModel<Op>>(context);
}

/// A builtin that builds `Op`.
template <typename Op>
Primitive primitive(StringRef builtin, Value (*build)(PrimitiveCall &),
                    bool ignoresLargestAtEnd = false) {
  bool isApart = Op::template hasTrait<ir::trait::StepOfItsOwn>();
  return {builtin, !isApart && !Op::template hasTrait<ir::trait::NotPromised>(), build,
          ignoresLargestAtEnd};
}

inline std::string shapeText(Value node) { return rt::toString(dims(ir::shapeOf(node))); }

/// For a primitive to return.
inline Value failShape(const Twine &message) {
  rt::failShape(message.str());
  return {};
}

} // namespace oblea::rules
