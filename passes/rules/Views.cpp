// Views: where each finds its elements, and its transpose, which is its derivative.
#include "passes/fusion/IndexSpace.h"
#include "passes/rules/Models.h"

namespace oblea::rules {

using namespace ir;

namespace {

/// A base for the rules of a view that shows some or all elements of its source.
template <bool ShowsAll, bool HasZeros = false> struct Shows : Linear {
  static constexpr bool showsAll = ShowsAll;
  static constexpr bool hasZeros = HasZeros;
};
using ShowsAll = Shows<true>;
using ShowsPart = Shows<false>;
using ShowsZerosToo = Shows<false, true>;

/// `axis` counts that of the items. A source that they all share is not repeated, or its gradient
/// would need a copy per item: the items' indices line up along the gathered axis instead.
Value batchGather(Batcher &items, Value source, int64_t axis, Value indices) {
  DagBuilder &dag = items.dag;
  if (items.lookUp(source))
    return dag.gather(items.full(source), axis, indices);
  Shape order = llvm::to_vector<6>(llvm::seq(rankOf(indices)));
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis);
  Value lined = dag.permute(indices, order);
  Shape merged =
      withExtent(shapeOf(indices).drop_front(), axis - 1, items.count * shapeOf(indices)[axis]);
  Value taken = dag.gather(source, axis - 1, dag.reshape(lined, merged));
  return dag.permute(dag.reshape(taken, shapeOf(lined)), inversePermutation(order));
}

/// For a slice or a pad whose start differs between the items, which makes it a gather. Gives the
/// elements, the positions that it asks for, and the nearest that the source has.
std::array<Value, 3> gatherWindows(auto op, Batcher &items, MapKind move) {
  DagBuilder &dag = items.dag;
  int64_t axis = op.getAxis() + 1;
  Shape shape = items.stacked(op);
  Value at = dag.map(move, {dag.coordinate(shape, axis), items.aligned(op.getStart(), rankOf(op))});
  Value inside = dag.map(MapKind::Min, {dag.map(MapKind::Max, {at, dag.index(0)}),
                                        dag.index(shapeOf(op.getSource())[op.getAxis()] - 1)});
  return {batchGather(items, op.getSource(), axis, dag.broadcast(inside, shape)), at, inside};
}

Value stride(DagBuilder &dag, Value source, int64_t axis, int64_t step) {
  int64_t last = shapeOf(source)[axis] - 1;
  if (step == 1 || last <= 0)
    return source;
  int64_t count = 1 + std::abs(last / step);
  if (count == 1)
    return dag.slice(source, axis, dag.index(step < 0 ? last : 0), 1);
  return dag.add<StrideOp>(withExtent(shapeOf(source), axis, count), elementOf(source), source,
                           axis, step);
}

/// The transpose of `stride`: `extent` elements, which are zeros where that shows none.
Value spread(DagBuilder &dag, Value part, int64_t axis, int64_t step, int64_t extent) {
  int64_t count = shapeOf(part)[axis];
  if (count > 1 && step != 1 && step != -1) {
    int64_t gap = std::abs(step);
    Shape shape(shapeOf(part));
    Shape columns = shape;
    columns.insert(columns.begin() + axis + 1, 1);
    part = dag.pad(dag.reshape(part, columns), axis + 1, dag.index(0), gap);
    part = dag.reshape(part, withExtent(shape, axis, count * gap));
    part = dag.slice(part, axis, dag.index(0), std::min(extent, count * gap));
  }
  part = dag.pad(part, axis, dag.index(0), extent);
  return step < 0 ? stride(dag, part, axis, -1) : part;
}

Value unfold(DagBuilder &dag, Value source, int64_t axis, int64_t size, int64_t step,
             int64_t dilation) {
  Shape shape(shapeOf(source));
  shape[axis] = (shape[axis] - (size - 1) * dilation - 1) / step + 1;
  shape.push_back(size);
  return dag.add<UnfoldOp>(shape, elementOf(source), source, axis, step, dilation);
}

/// The transpose of `unfold`. Short windows are read back a place at a time: each position within
/// the step gets a sum of its own, and those interleave.
Value fold(DagBuilder &dag, UnfoldOp op, Value windows) {
  constexpr int64_t longestShort = 16;
  int64_t axis = op.getAxis();
  int64_t extent = shapeOf(op.getSource())[axis];
  ArrayRef<int64_t> shape = shapeOf(op).drop_back();
  int64_t last = std::ssize(shape);
  int64_t size = shapeOf(op).back();
  int64_t step = op.getStep();
  if (size > longestShort || step > longestShort) {
    Shape order = llvm::to_vector<6>(llvm::seq(last + 1));
    std::rotate(order.begin() + axis + 1, order.begin() + last, order.end());
    Value lined = dag.permute(windows, order);
    auto scaled = [&](int64_t own, int64_t by) {
      return dag.map(MapKind::Mul, {dag.coordinate(shapeOf(lined), own), dag.index(by)});
    };
    Value at = dag.map(MapKind::Add, {scaled(axis, step), scaled(axis + 1, op.getDilation())});
    Shape merged = withExtent(shape, axis, shape[axis] * size);
    return dag.scatterAdd(dag.reshape(lined, merged), axis,
                          dag.reshape(dag.broadcast(at, shapeOf(lined)), merged), extent);
  }
  if (isHalf(elementOf(windows)))
    windows = dag.cast(windows, mlir::Float32Type::get(dag.context()));
  int64_t rounds = shape[axis] + (size - 1) * op.getDilation() / step;
  Shape column = withExtent(shape, axis, rounds);
  column.insert(column.begin() + axis + 1, 1);
  SmallVector<Value> phases(step);
  for (int64_t place = 0; place < size; ++place) {
    int64_t at = place * op.getDilation();
    Value part = dag.reshape(dag.slice(windows, last, dag.index(place), 1), shape);
    part = dag.pad(part, axis, dag.index(at / step), rounds);
    Value &phase = phases[at % step];
    phase = phase ? dag.map(MapKind::Add, {phase, part}) : part;
  }
  for (Value &phase : phases)
    phase = phase ? dag.reshape(phase, column) : dag.zeros(column, elementOf(windows));
  Value sum = dag.reshape(step == 1 ? phases.front() : dag.concat(phases, axis + 1),
                          withExtent(shape, axis, rounds * step));
  sum = dag.pad(dag.slice(sum, axis, dag.index(0), std::min(extent, rounds * step)), axis,
                dag.index(0), extent);
  return dag.cast(sum, elementOf(op));
}

} // namespace

template <> struct Rules<ReshapeOp> : ShowsAll {
  /// A position need only have its node's size.
  static const Position *locate(ReshapeOp, IndexSpace &, const Position *at, Value) { return at; }
  static void pullBack(ReshapeOp op, Pullback &back) {
    ArrayRef<int64_t> source = shapeOf(op.getSource());
    if (back.passWindows(
            [&](Window &window) { return window.unreshape(back.dag, shapeOf(op), source); }))
      back.give(0, [&] { return back.dag.reshape(back.gradient(), source); });
  }
  static Value batch(ReshapeOp op, Batcher &items) {
    return items.dag.reshape(items.full(op.getSource()), items.stacked(op));
  }
  static int64_t axisAfter(ReshapeOp, unsigned, int64_t) { return -1; }
};

template <> struct Rules<BroadcastOp> : ShowsAll {
  static const Position *locate(BroadcastOp op, IndexSpace &space, const Position *at, Value) {
    SmallVector<Index> indices = space.coordinates(at, shapeOf(op));
    return space.position(shapeOf(op.getSource()),
                          ArrayRef(indices).take_back(rankOf(op.getSource())), at->guard);
  }
  static void pullBack(BroadcastOp op, Pullback &back) {
    back.give(0, [&] {
      DagBuilder &dag = back.dag;
      ArrayRef<int64_t> shape = shapeOf(op.getSource());
      auto map = back.gradient().getDefiningOp<MapOp>();
      if (!map || map.getKind() != MapKind::Neg)
        return dag.sumTo(back.gradient(), shape);
      // What is subtracted from each element of a row needs only one negation.
      return dag.map(MapKind::Sub,
                     {dag.number(elementOf(map), 0), dag.sumTo(map.getOperand(0), shape)});
    });
  }
  static Value batch(BroadcastOp op, Batcher &items) {
    return items.dag.broadcast(items.aligned(op.getSource(), rankOf(op)), items.stacked(op));
  }
  static int64_t axisAfter(BroadcastOp op, unsigned, int64_t axis) {
    return axis + rankOf(op) - rankOf(op.getSource());
  }
};

template <> struct Rules<PermuteOp> : ShowsAll {
  static const Position *locate(PermuteOp op, IndexSpace &space, const Position *at, Value) {
    SmallVector<Index> indices = space.coordinates(at, shapeOf(op));
    auto moved = llvm::map_to_vector(inversePermutation(op.getOrder()),
                                     [&](int64_t axis) { return indices[axis]; });
    return space.position(shapeOf(op.getSource()), moved, at->guard);
  }
  static void pullBack(PermuteOp op, Pullback &back) {
    auto move = [&](Window &window) {
      window.unpermute(back.dag, op.getOrder());
      return true;
    };
    if (back.passWindows(move))
      back.give(
          0, [&] { return back.dag.permute(back.gradient(), inversePermutation(op.getOrder())); });
  }
  static Value batch(PermuteOp op, Batcher &items) {
    Shape order = {0};
    for (int64_t axis : op.getOrder())
      order.push_back(axis + 1);
    return items.dag.permute(items.full(op.getSource()), order);
  }
  static int64_t axisAfter(PermuteOp op, unsigned, int64_t axis) {
    return inversePermutation(op.getOrder())[axis];
  }
};

template <> struct Rules<SliceOp> : ShowsPart, AlongAxis {
  static const Position *locate(SliceOp op, IndexSpace &space, const Position *at, Value start) {
    SmallVector<Index> indices = space.coordinates(at, shapeOf(op));
    space.addScaled(indices[op.getAxis()], space.indexOf(op.getStart(), start), 1);
    return space.position(shapeOf(op.getSource()), indices, at->guard);
  }
  static void pullBack(SliceOp op, Pullback &back) {
    auto move = [&](Window &window) {
      window.unslice(back.dag, op.getAxis(), op.getStart());
      return true;
    };
    if (!back.passWindows(move))
      return;
    Window all(back.gradient());
    move(all);
    back.give(std::move(all));
  }
  static Value batch(SliceOp op, Batcher &items) {
    Value starts = items.lookUp(op.getStart());
    if (!starts)
      return items.dag.slice(items.full(op.getSource()), op.getAxis() + 1, op.getStart(),
                             shapeOf(op)[op.getAxis()]);
    // If each item takes the row after that of the one before, together they take a slice.
    DagBuilder &dag = items.dag;
    int64_t axis = op.getAxis();
    auto chunk = starts.getDefiningOp<SliceOp>();
    Value all = chunk ? chunk.getSource() : starts;
    if (all.getDefiningOp<IotaOp>() && !items.lookUp(op.getSource()) && shapeOf(op)[axis] == 1 &&
        sizeOf(all) <= shapeOf(op.getSource())[axis]) {
      Shape order = llvm::to_vector<6>(llvm::seq(rankOf(op)));
      std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
      Value first = chunk ? Value(chunk.getStart()) : dag.index(0);
      return dag.reshape(dag.permute(dag.slice(op.getSource(), axis, first, items.count), order),
                         items.stacked(op));
    }
    return gatherWindows(op, items, MapKind::Add)[0];
  }
};

template <> struct Rules<StrideOp> : ShowsPart, AlongAxis {
  static const Position *locate(StrideOp op, IndexSpace &space, const Position *at, Value) {
    ArrayRef<int64_t> source = shapeOf(op.getSource());
    SmallVector<Index> indices = space.coordinates(at, shapeOf(op));
    Index moved = space.constant(op.getStep() < 0 ? source[op.getAxis()] - 1 : 0);
    space.addScaled(moved, indices[op.getAxis()], op.getStep());
    indices[op.getAxis()] = moved;
    return space.position(source, indices, at->guard);
  }
  static void pullBack(StrideOp op, Pullback &back) {
    back.give(0, [&] {
      return spread(back.dag, back.gradient(), op.getAxis(), op.getStep(),
                    shapeOf(op.getSource())[op.getAxis()]);
    });
  }
  static Value batch(StrideOp op, Batcher &items) {
    return stride(items.dag, items.full(op.getSource()), op.getAxis() + 1, op.getStep());
  }
};

template <> struct Rules<UnfoldOp> : ShowsPart, AlongAxis {
  static const Position *locate(UnfoldOp op, IndexSpace &space, const Position *at, Value) {
    SmallVector<Index> indices = space.coordinates(at, shapeOf(op));
    Index moved = space.constant(0);
    space.addScaled(moved, indices[op.getAxis()], op.getStep());
    space.addScaled(moved, indices.pop_back_val(), op.getDilation());
    indices[op.getAxis()] = moved;
    return space.position(shapeOf(op.getSource()), indices, at->guard);
  }
  static void pullBack(UnfoldOp op, Pullback &back) {
    back.give(0, [&] { return fold(back.dag, op, back.gradient()); });
  }
  static Value batch(UnfoldOp op, Batcher &items) {
    return unfold(items.dag, items.full(op.getSource()), op.getAxis() + 1, shapeOf(op).back(),
                  op.getStep(), op.getDilation());
  }
};

template <> struct Rules<PadOp> : ShowsZerosToo, AlongAxis {
  static const Position *locate(PadOp op, IndexSpace &space, const Position *at, Value start) {
    ArrayRef<int64_t> source = shapeOf(op.getSource());
    SmallVector<Index> indices = space.coordinates(at, shapeOf(op));
    Index &moved = indices[op.getAxis()];
    space.addScaled(moved, space.indexOf(op.getStart(), start), -1);
    return space.position(source, indices,
                          space.guardRange(moved, source[op.getAxis()], at->guard));
  }
  static void pullBack(PadOp op, Pullback &back) {
    back.give(0, [&] {
      return back.dag.slice(back.gradient(), op.getAxis(), op.getStart(),
                            shapeOf(op.getSource())[op.getAxis()]);
    });
  }
  static Value batch(PadOp op, Batcher &items) {
    DagBuilder &dag = items.dag;
    if (!items.lookUp(op.getStart()))
      return dag.pad(items.full(op.getSource()), op.getAxis() + 1, op.getStart(),
                     shapeOf(op)[op.getAxis()]);
    auto [taken, at, inside] = gatherWindows(op, items, MapKind::Sub);
    return dag.select(dag.map(MapKind::Eq, {at, inside}), taken, dag.number(elementOf(op), 0));
  }
};

template <> struct Rules<GatherOp> : ShowsPart {
  static const Position *locate(GatherOp op, IndexSpace &space, const Position *at, Value index) {
    SmallVector<Index> indices = space.coordinates(at, shapeOf(op));
    indices[op.getAxis()] = space.indexOf(op.getIndices(), index);
    return space.position(shapeOf(op.getSource()), indices, at->guard);
  }
  static void pullBack(GatherOp op, Pullback &back) {
    back.give(0, [&] {
      return back.dag.scatterAdd(back.gradient(), op.getAxis(), op.getIndices(),
                                 shapeOf(op.getSource())[op.getAxis()]);
    });
  }
  static Value batch(GatherOp op, Batcher &items) {
    return batchGather(items, op.getSource(), op.getAxis() + 1, items.full(op.getIndices()));
  }
  static int64_t axisAfter(GatherOp op, unsigned operand, int64_t axis) {
    return operand == 0 && axis == op.getAxis() ? -1 : axis;
  }
};

template void attach<ReshapeOp>(mlir::MLIRContext &);
template void attach<BroadcastOp>(mlir::MLIRContext &);
template void attach<PermuteOp>(mlir::MLIRContext &);
template void attach<SliceOp>(mlir::MLIRContext &);
template void attach<StrideOp>(mlir::MLIRContext &);
template void attach<UnfoldOp>(mlir::MLIRContext &);
template void attach<PadOp>(mlir::MLIRContext &);
template void attach<GatherOp>(mlir::MLIRContext &);

// The builtins.

namespace {

Value buildPad(PrimitiveCall &call) {
  Value source = call.tensor(0);
  std::optional<int64_t> axis = call.axis(1, source);
  if (!axis)
    return {};
  std::optional<int64_t> low = call.integer(2, "a width");
  std::optional<int64_t> high = call.integer(3, "a width");
  if (!low || !high || !rt::checkShape({&*low, 1}) || !rt::checkShape({&*high, 1}))
    return {};
  int64_t length = *low + shapeOf(source)[*axis] + *high;
  if (!rt::checkShape(dims(withExtent(shapeOf(source), *axis, length))))
    return {};
  return call.dag.pad(source, *axis, call.dag.index(*low), length);
}

/// The library has checked that there is a window.
Value buildUnfold(PrimitiveCall &call) {
  Value source = call.tensor(0);
  std::optional<int64_t> axis = call.axis(1, source);
  std::optional<int64_t> size = axis ? call.integer(2, "a window's size") : std::nullopt;
  std::optional<int64_t> step = size ? call.integer(3, "a stride") : std::nullopt;
  std::optional<int64_t> dilation = step ? call.integer(4, "a dilation") : std::nullopt;
  if (!axis || !size || !step || !dilation)
    return {};
  // What is never multiplied by more than 0 could still make an address overflow.
  int64_t extent = shapeOf(source)[*axis];
  Value windows =
      unfold(call.dag, source, *axis, *size, std::min(*step, extent), std::min(*dilation, extent));
  return rt::checkShape(dims(shapeOf(windows))) ? windows : Value();
}

Value buildGather(PrimitiveCall &call) {
  Value source = call.tensor(0);
  std::optional<int64_t> axis = call.axis(2, source);
  Value indices = axis ? call.tensor(1) : Value();
  return indices ? call.dag.gather(source, *axis, indices) : Value();
}

using Call = ViewPrimitive::Call;
using Source = llvm::function_ref<Value()>;

ArrayRef<int64_t> extentsOf(const Call &call) {
  return ArrayRef(call.view.layout.extents).take_front(call.view.layout.rank);
}
ArrayRef<int64_t> orderOf(const Call &call) {
  return ArrayRef(call.view.order).take_front(call.view.layout.rank);
}
int64_t axisOf(const Call &call) {
  return rt::resolveAxis(call.arguments[0], dims(call.source)).value();
}

constexpr ViewPrimitive reshaping(StringRef builtin) {
  return {builtin,
          [](DagBuilder &dag, const Call &call, Value source) {
            return dag.reshape(source, extentsOf(call));
          },
          [](DagBuilder &dag, const Call &call, Value part, Source) {
            return dag.reshape(part, call.source);
          },
          [](DagBuilder &dag, const Call &call, Window &window) {
            return window.unreshape(dag, extentsOf(call), call.source);
          }};
}

constexpr ViewPrimitive permuting(StringRef builtin) {
  return {builtin,
          [](DagBuilder &dag, const Call &call, Value source) {
            return dag.permute(source, orderOf(call));
          },
          [](DagBuilder &dag, const Call &call, Value part, Source) {
            return dag.permute(part, inversePermutation(orderOf(call)));
          },
          [](DagBuilder &dag, const Call &call, Window &window) {
            window.unpermute(dag, orderOf(call));
            return true;
          }};
}

Value readBroadcast(DagBuilder &dag, const Call &call, Value source) {
  return dag.broadcast(source, extentsOf(call));
}

Value readStride(DagBuilder &dag, const Call &call, Value source) {
  return stride(dag, source, axisOf(call), call.arguments[1]);
}

Value writeStride(DagBuilder &dag, const Call &call, Value part, Source source) {
  auto place = [&](Value elements) {
    return spread(dag, elements, axisOf(call), call.arguments[1], call.source[axisOf(call)]);
  };
  return dag.select(place(dag.broadcast(dag.truth(true), extentsOf(call))), place(part), source());
}

constexpr ViewPrimitive viewPrimitives[] = {
    reshaping("tensor.reshape"),
    reshaping("tensor.squeeze"),
    reshaping("tensor.expandDims"),
    permuting("tensor.permute"),
    permuting("tensor.transpose"),
    permuting("tensor.swapAxes"),
    {"tensor.broadcastTo", readBroadcast, nullptr},
    {"tensor.stride", readStride, writeStride, nullptr, "an axis or a step"},
};

} // namespace

ArrayRef<Primitive> primitivesOfViews() {
  static const Primitive all[] = {primitive<PadOp>("prim.pad", buildPad),
                                  primitive<UnfoldOp>("prim.unfold", buildUnfold),
                                  primitive<GatherOp>("prim.gather", buildGather)};
  return all;
}

} // namespace oblea::rules

const oblea::ViewPrimitive *oblea::findViewPrimitive(StringRef builtin) {
  const auto *found = std::ranges::find(rules::viewPrimitives, builtin, &ViewPrimitive::builtin);
  return found == std::end(rules::viewPrimitives) ? nullptr : found;
}
