#include "passes/dag/Scatters.h"

#include "llvm/Support/SaveAndRestore.h"

namespace oblea {

using namespace ir;

Value argsort(DagBuilder &dag, Value source, int64_t axis) {
  return dag.add<ArgsortOp>(shapeOf(source), mlir::IntegerType::get(source.getContext(), 64),
                            source, axis);
}

/// Shorter lines are sorted side by side, if there are many.
constexpr int64_t shortestLine = 16;

Value sort(DagBuilder &dag, Value source, int64_t axis) {
  int64_t length = shapeOf(source)[axis];
  if (length >= shortestLine)
    return dag.add<SortOp>(shapeOf(source), elementOf(source), source, axis);
  SmallVector<Value> places;
  for (int64_t place = 0; place < length; ++place)
    places.push_back(dag.slice(source, axis, dag.index(place), 1));
  // Odd-even transposition swaps only neighbours, so equal elements keep their order.
  for (int64_t round = 0; round < length; ++round)
    for (int64_t place = round % 2; place + 1 < length; place += 2) {
      Value low = places[place];
      Value high = places[place + 1];
      Value stays = dag.map(MapKind::Le, {low, high});
      if (!elementOf(source).isInteger())
        stays = dag.map(MapKind::Or, {stays, dag.map(MapKind::Ne, {high, high})});
      places[place] = dag.select(stays, low, high);
      places[place + 1] = dag.select(stays, high, low);
    }
  return dag.concat(places, axis);
}

bool isSorting(Operation *op) {
  auto gather = dyn_cast_or_null<GatherOp>(op);
  auto order = gather ? gather.getIndices().getDefiningOp<ArgsortOp>() : nullptr;
  if (!order || !order->hasOneUse() || order.getSource() != gather.getSource() ||
      order.getAxis() != gather.getAxis())
    return false;
  constexpr int64_t fewestLines = 256;
  int64_t length = shapeOf(order)[order.getAxis()];
  return length >= shortestLine || (length > 1 && sizeOf(order) >= fewestLines * length);
}

Value runs(DagBuilder &dag, Value counts, int64_t length) {
  Shape shape = withExtent(shapeOf(counts), rankOf(counts) - 1, length);
  Type position = mlir::IntegerType::get(counts.getContext(), 64);
  return length == 0 || sizeOf(counts) == 0 ? dag.zeros(shape, position)
                                            : dag.add<RunsOp>(shape, position, counts);
}

/// Each place holds the number of runs that have ended by then.
Value runsBySums(DagBuilder &dag, Value counts, int64_t length) {
  int64_t axis = rankOf(counts) - 1;
  auto atMost = [&](Value value, int64_t most) {
    return dag.map(MapKind::Min, {value, dag.index(most)});
  };
  counts = dag.map(MapKind::Max, {dag.cast(counts, elementOf(dag.index(0))), dag.index(0)});
  Value ends = atMost(dag.scan(atMost(counts, length), axis, false), length);
  Value endings =
      dag.scatterAdd(dag.broadcast(dag.index(1), shapeOf(counts)), axis, ends, length + 1);
  return atMost(dag.scan(dag.slice(endings, axis, dag.index(0), length), axis, false),
                shapeOf(counts).back() - 1);
}

Value isLastOfItsIndex(DagBuilder &dag, Value indices, int64_t axis) {
  int64_t count = shapeOf(indices)[axis];
  if (count == 1)
    return dag.truth(true);
  if (auto wide = indices.getDefiningOp<BroadcastOp>();
      wide && rankOf(wide.getSource()) == rankOf(indices) &&
      shapeOf(wide.getSource())[axis] == count)
    indices = wide.getSource();
  Value order = argsort(dag, indices, axis);
  Value sorted = dag.gather(indices, axis, order);
  Value following =
      dag.pad(dag.slice(sorted, axis, dag.index(1), count - 1), axis, dag.index(0), count);
  Value isLast = dag.map(MapKind::Or, {dag.map(MapKind::Ne, {sorted, following}),
                                       dag.map(MapKind::Eq, {dag.coordinate(shapeOf(indices), axis),
                                                             dag.index(count - 1)})});
  return dag.scatterAdd(isLast, axis, order, count);
}

static constexpr llvm::StringLiteral distinctName = "distinct";

Value scatterDistinct(DagBuilder &dag, Value base, Value source, int64_t axis, Value indices) {
  llvm::SaveAndRestore marked(dag.origin,
                              dag.origin.with(distinctName, mlir::UnitAttr::get(dag.context())));
  return dag.scatter(base, source, axis, indices);
}

bool hasDistinctIndices(ScatterOp op) { return markOf(op, distinctName) != nullptr; }

Value scatterBySums(DagBuilder &dag, Value base, Value source, int64_t axis, Value indices) {
  Value numbers = dag.map(MapKind::Add, {dag.coordinate(shapeOf(indices), axis), dag.index(1)});
  numbers = dag.select(isLastOfItsIndex(dag, indices, axis), numbers, dag.index(0));
  Value writers =
      dag.scatterAdd(dag.broadcast(numbers, shapeOf(indices)), axis, indices, shapeOf(base)[axis]);
  Value at = dag.map(MapKind::Max, {dag.map(MapKind::Sub, {writers, dag.index(1)}), dag.index(0)});
  return dag.select(dag.map(MapKind::Eq, {writers, dag.index(0)}), base,
                    dag.gather(source, axis, at));
}

} // namespace oblea
