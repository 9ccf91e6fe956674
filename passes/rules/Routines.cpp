// The nodes that the runtime carries out: runtime/plan/Routines.cpp on a CPU, and
// passes/gpu/Routines.cpp on a GPU. Both find a routine by the name that `describe` gives it.
#include "passes/dag/Scatters.h"

#include "passes/rules/Models.h"

namespace oblea::rules {

using namespace ir;

namespace {

/// For a routine whose operands and results agree on all axes but one.
rt::RoutineStep stepAlong(Operation *op, int64_t axis, std::string_view name) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  rt::RoutineStep step{rt::findRoutine(name), toDType(elementOf(op->getOperand(0))),
                       sizeOf(shape.take_front(axis)), sizeOf(shape.drop_front(axis + 1))};
  for (Value buffer : llvm::concat<Value>(op->getOperands(), op->getResults()))
    step.extents.push_back(shapeOf(buffer)[rankOf(buffer) == 1 ? 0 : axis]);
  return step;
}

rt::RoutineStep scatterStep(auto op, std::string_view name) {
  rt::RoutineStep step = stepAlong(op, op.getAxis(), name);
  step.sharesIndices = rankOf(op.getIndices()) != rankOf(op);
  return step;
}

} // namespace

template <> struct Rules<ScatterOp> : Linear, AlongAxis {
  static rt::RoutineStep describe(ScatterOp op) { return scatterStep(op, "scatter"); }
  static void pullBack(ScatterOp op, Pullback &back) {
    DagBuilder &dag = back.dag;
    back.give(1, [&] {
      Value taken = dag.gather(back.gradient(), op.getAxis(), op.getIndices());
      return hasDistinctIndices(op)
                 ? taken
                 : dag.select(isLastOfItsIndex(dag, op.getIndices(), op.getAxis()), taken,
                              dag.number(elementOf(op), 0));
    });
    back.give(0, [&] {
      return dag.scatter(back.gradient(), dag.zeros(shapeOf(op.getSource()), elementOf(op)),
                         op.getAxis(), op.getIndices());
    });
  }
  static Value batch(ScatterOp op, Batcher &items) {
    return items.dag.scatter(items.full(op.getBase()), items.full(op.getSource()), op.getAxis() + 1,
                             items.full(op.getIndices()));
  }
};

template <> struct Rules<ConcatOp> : Linear, AlongAxis {
  static rt::RoutineStep describe(ConcatOp op) { return stepAlong(op, op.getAxis(), "concat"); }
  static void pullBack(ConcatOp op, Pullback &back) {
    int64_t offset = 0;
    for (auto [number, piece] : llvm::enumerate(op.getPieces())) {
      int64_t length = shapeOf(piece)[op.getAxis()];
      back.give(number, [&] {
        return back.dag.slice(back.gradient(), op.getAxis(), back.dag.index(offset), length);
      });
      offset += length;
    }
  }
  static Value batch(ConcatOp op, Batcher &items) {
    auto pieces =
        llvm::map_to_vector(op.getPieces(), [&](Value piece) { return items.full(piece); });
    return items.dag.concat(pieces, op.getAxis() + 1);
  }
};

template <> struct Rules<ScanOp> : Linear, AlongAxis {
  static rt::RoutineStep describe(ScanOp op) {
    return stepAlong(op, op.getAxis(), op.getReverse() ? "reverseScan" : "scan");
  }
  static void pullBack(ScanOp op, Pullback &back) {
    back.give(0, [&] { return back.dag.scan(back.gradient(), op.getAxis(), !op.getReverse()); });
  }
  static Value batch(ScanOp op, Batcher &items) {
    return items.dag.scan(items.full(op.getSource()), op.getAxis() + 1, op.getReverse());
  }
};

template <> struct Rules<UpdateOp> : Linear {
  /// Its extents are those of the base, and then those of the part.
  static rt::RoutineStep describe(UpdateOp op) {
    rt::RoutineStep step{rt::findRoutine("update"), toDType(elementOf(op))};
    llvm::append_range(step.extents, shapeOf(op));
    llvm::append_range(step.extents, shapeOf(op.getPart()));
    return step;
  }
  static void pullBack(UpdateOp op, Pullback &back) {
    DagBuilder &dag = back.dag;
    Window window(op);
    back.give(1, [&] { return window.readFrom(dag, back.gradient()); });
    window.part = dag.zeros(shapeOf(op.getPart()), elementOf(op));
    back.give(0, [&] { return window.writeInto(dag, back.gradient()); });
  }
  static Value batch(UpdateOp op, Batcher &items) {
    DagBuilder &dag = items.dag;
    Window window(op);
    window.part = items.full(op.getPart());
    window.starts.insert(window.starts.begin(), Value());
    Value base = items.full(op.getBase());
    if (llvm::none_of(op.getStarts(), [&](Value start) { return items.lookUp(start); }))
      return window.writeInto(dag, base);
    // Each item has a window of its own, so each element looks up what it would take.
    Value isInside = dag.truth(true);
    Value taken = window.part;
    for (int64_t axis : partialAxes(shapeOf(taken), shapeOf(base))) {
      Value at = dag.map(MapKind::Sub, {dag.coordinate(shapeOf(base), axis),
                                        items.aligned(window.starts[axis], rankOf(op))});
      Value nearest = dag.map(MapKind::Min, {dag.map(MapKind::Max, {at, dag.index(0)}),
                                             dag.index(shapeOf(taken)[axis] - 1)});
      isInside = dag.map(MapKind::And, {isInside, dag.map(MapKind::Eq, {at, nearest})});
      if (shapeOf(taken)[axis] != 1)
        taken = dag.gather(
            taken, axis,
            dag.broadcast(nearest, withExtent(shapeOf(taken), axis, shapeOf(base)[axis])));
    }
    return dag.select(isInside, taken, base);
  }
  static int64_t axisAfter(UpdateOp op, unsigned, int64_t axis) {
    return shapeOf(op.getPart())[axis] == shapeOf(op)[axis] ? axis : -1;
  }
};

template <> struct Rules<ArgsortOp> : AlongAxis {
  static rt::RoutineStep describe(ArgsortOp op) { return stepAlong(op, op.getAxis(), "argsort"); }
  static bool passesGradient(ArgsortOp, unsigned, uint64_t) { return false; }
  static void pullBack(ArgsortOp, Pullback &) {}
  static Value pushForward(ArgsortOp, Pushforward &) { return {}; }
  static Value batch(ArgsortOp op, Batcher &items) {
    return argsort(items.dag, items.full(op.getSource()), op.getAxis() + 1);
  }
};

template <> struct Rules<RunsOp> {
  static rt::RoutineStep describe(RunsOp op) { return stepAlong(op, rankOf(op) - 1, "runs"); }
  static bool passesGradient(RunsOp, unsigned, uint64_t) { return false; }
  static void pullBack(RunsOp, Pullback &) {}
  static Value pushForward(RunsOp, Pushforward &) { return {}; }
  static Value batch(RunsOp op, Batcher &items) {
    return runs(items.dag, items.full(op.getCounts()), shapeOf(op).back());
  }
  static int64_t axisAfter(RunsOp op, unsigned, int64_t axis) {
    return axis == rankOf(op) - 1 ? -1 : axis;
  }
};

template <> struct Rules<SortOp> : PassesGradients, AlongAxis {
  static rt::RoutineStep describe(SortOp op) { return stepAlong(op, op.getAxis(), "sort"); }
  static void pullBack(SortOp op, Pullback &back) {
    back.give(0, [&] {
      return back.dag.scatterAdd(back.gradient(), op.getAxis(),
                                 argsort(back.dag, op.getSource(), op.getAxis()),
                                 shapeOf(op)[op.getAxis()]);
    });
  }
  static Value pushForward(SortOp op, Pushforward &forward) {
    return forward.dag.gather(forward.tangent(0), op.getAxis(),
                              argsort(forward.dag, op.getSource(), op.getAxis()));
  }
  static Value batch(SortOp op, Batcher &items) {
    return sort(items.dag, items.full(op.getSource()), op.getAxis() + 1);
  }
};

template <> struct Rules<MatrixOp> : PassesGradients {
  /// Its extents are the rows and the columns of each buffer.
  static rt::RoutineStep describe(MatrixOp op) {
    rt::RoutineStep step{rt::findRoutine(op.getRoutine()), toDType(elementOf(op)),
                         sizeOf(shapeOf(op).drop_back(2))};
    for (Value buffer : llvm::concat<Value>(op->getOperands(), op->getResults()))
      llvm::append_range(step.extents, shapeOf(buffer).take_back(2));
    return step;
  }
  static void pullBack(MatrixOp op, Pullback &back) {
    for (unsigned operand : llvm::seq(op.getNumOperands()))
      back.give(operand, [] { return Value(); });
  }
  static Value pushForward(MatrixOp op, Pushforward &forward) {
    (void)reportMissingRule(op, "derivative");
    forward.fail();
    return {};
  }
  static Value batch(MatrixOp op, Batcher &items) {
    auto inputs =
        llvm::map_to_vector(op.getInputs(), [&](Value input) { return items.full(input); });
    return items.dag.add<MatrixOp>(items.stacked(op), elementOf(op), op.getRoutine(), inputs);
  }
  static int64_t axisAfter(MatrixOp op, unsigned, int64_t axis) {
    return axis < rankOf(op) - 2 ? axis : -1;
  }
};

template <> struct Rules<ScatterAddOp> : Linear, AlongAxis {
  static rt::RoutineStep describe(ScatterAddOp op) { return scatterStep(op, "scatterAdd"); }
  static void pullBack(ScatterAddOp op, Pullback &back) {
    back.give(0, [&] { return back.dag.gather(back.gradient(), op.getAxis(), op.getIndices()); });
  }
  static Value batch(ScatterAddOp op, Batcher &items) {
    return items.dag.scatterAdd(items.full(op.getSource()), op.getAxis() + 1,
                                items.full(op.getIndices()), shapeOf(op)[op.getAxis()]);
  }
};

template <> struct Rules<ScatterIntoOp> : Linear, AlongAxis {
  static rt::RoutineStep describe(ScatterIntoOp op) { return scatterStep(op, "scatterInto"); }
  static void pullBack(ScatterIntoOp op, Pullback &back) {
    back.give(0, [&] { return back.gradient(); });
    back.give(1, [&] { return back.dag.gather(back.gradient(), op.getAxis(), op.getIndices()); });
  }
  static Value batch(ScatterIntoOp op, Batcher &items) {
    return items.dag.scatterInto(items.full(op.getBase()), items.full(op.getSource()),
                                 op.getAxis() + 1, items.full(op.getIndices()));
  }
};

template void attach<ScatterOp>(mlir::MLIRContext &);
template void attach<ScatterIntoOp>(mlir::MLIRContext &);
template void attach<ConcatOp>(mlir::MLIRContext &);
template void attach<ScanOp>(mlir::MLIRContext &);
template void attach<UpdateOp>(mlir::MLIRContext &);
template void attach<ArgsortOp>(mlir::MLIRContext &);
template void attach<RunsOp>(mlir::MLIRContext &);
template void attach<SortOp>(mlir::MLIRContext &);
template void attach<MatrixOp>(mlir::MLIRContext &);
template void attach<ScatterAddOp>(mlir::MLIRContext &);

// The builtins.

namespace {

Value buildConcat(PrimitiveCall &call) {
  std::optional<SmallVector<Value>> pieces = call.tensors(0);
  if (!pieces)
    return {};
  if (pieces->empty())
    return failShape("there are no tensors to join");
  Value first = pieces->front();
  std::optional<int64_t> axis = call.axis(1, first);
  if (!axis)
    return {};
  Shape shape = withExtent(shapeOf(first), *axis, 0);
  for (Value piece : *pieces) {
    if (!agreeOffAxis(piece, first, *axis))
      return failShape("cannot join shapes " + shapeText(first) + " and " + shapeText(piece) +
                       " along axis " + Twine(*axis));
    shape[*axis] += shapeOf(piece)[*axis];
    if (!rt::checkShape(dims(shape)))
      return {};
  }
  return call.dag.concat(*pieces, *axis);
}

Value buildScan(PrimitiveCall &call) {
  Value source = call.tensor(0);
  std::optional<int64_t> axis = call.axis(1, source);
  return axis ? call.dag.scan(source, *axis, false) : Value();
}

/// Takes the base, the source, the indices and the axis, which the library has checked.
template <auto Build> Value buildScatter(PrimitiveCall &call) {
  Value base = call.tensor(0);
  std::optional<int64_t> axis = call.axis(3, base);
  Value source = axis ? call.tensor(1) : Value();
  Value indices = source ? call.tensor(2) : Value();
  if (!indices || sizeOf(base) == 0)
    return indices ? base : indices;
  return (call.dag.*Build)(base, source, *axis, indices);
}

Value buildArgsort(PrimitiveCall &call) {
  Value source = call.tensor(0);
  std::optional<int64_t> axis = call.axis(1, source);
  return axis ? argsort(call.dag, source, *axis) : Value();
}

/// Takes a vector of counts, and one that is as long as the result.
Value buildRuns(PrimitiveCall &call) {
  Value counts = call.tensor(0);
  Value places = counts ? call.tensor(1) : Value();
  return places ? runs(call.dag, counts, sizeOf(places)) : Value();
}

/// Takes the routine's name, its operands and the result's shape, which the library has checked.
Value buildMatrix(PrimitiveCall &call) {
  std::optional<std::string> name = call.text(0);
  std::optional<SmallVector<Value>> inputs = name ? call.tensors(1) : std::nullopt;
  std::optional<Shape> shape = inputs ? call.shape(2) : std::nullopt;
  if (!shape || !rt::checkShape(dims(*shape)))
    return {};
  return call.dag.add<MatrixOp>(*shape, elementOf(inputs->front()), *name, *inputs);
}

} // namespace

ArrayRef<Primitive> primitivesOfRoutines() {
  static const Primitive all[] = {
      primitive<ConcatOp>("prim.concat", buildConcat),
      primitive<ScatterOp>("prim.scatter", buildScatter<&DagBuilder::scatter>),
      primitive<ScatterIntoOp>("prim.scatterInto", buildScatter<&DagBuilder::scatterInto>),
      primitive<MatrixOp>("prim.matrix", buildMatrix),
      primitive<RunsOp>("prim.runs", buildRuns),
      primitive<ScanOp>("prim.scan", buildScan, /*ignoresLargestAtEnd=*/true),
      primitive<ArgsortOp>("prim.argsort", buildArgsort, /*ignoresLargestAtEnd=*/true),
  };
  return all;
}

} // namespace oblea::rules
