#include "passes/fusion/Blocks.h"

#include "passes/dag/Rebuild.h"
#include "passes/dag/Round.h"
#include "passes/dag/Window.h"
#include "passes/fusion/TidyLoops.h"
#include "runtime/system/BufferPool.h"

#include <set>

namespace oblea {
namespace {

using namespace ir;

/// A few such blocks fit the L2 cache.
constexpr int64_t elementsPerBlock = 1 << 15;
/// In vector instructions, as `costOf`: writing a value and reading it back.
constexpr int64_t storeCost = 16;

/// For a slice or a pad with a constant start: its axis, and how far on in the source it reads.
std::optional<std::pair<int64_t, int64_t>> shiftOf(Operation *op) {
  if (!isa<SliceOp, PadOp>(op) || !splatOf(op->getOperand(1)))
    return std::nullopt;
  int64_t start = toSlot(splatOf(op->getOperand(1)));
  auto slice = dyn_cast<SliceOp>(op);
  return slice ? std::pair<int64_t, int64_t>(slice.getAxis(), start)
               : std::pair<int64_t, int64_t>(cast<PadOp>(op).getAxis(), -start);
}

/// The maps, slices and pads that one result follows from.
class Stencil {
public:
  Stencil(DagBuilder &dag, Value result) : dag(dag), result(result) {
    constexpr size_t mostOffsets = 512;
    nodes = nodesBehind(dag, result, isLeaf);
    reaches[result].offsets = {Shape(rankOf(result), 0)};
    for (Operation *op : llvm::reverse(nodes)) {
      Reach own = reaches[op->getResult(0)];
      auto [axis, by] = shiftOf(op).value_or(std::pair(0, 0));
      for (Value operand : op->getOperands()) {
        if (rankOf(operand) == 0)
          continue;
        int64_t rows = axis == 0 ? by : 0;
        auto [entry, isNew] = reaches.try_emplace(operand, own.first + rows, own.last + rows);
        Reach &reach = entry->second;
        reach.first = std::min(reach.first, own.first + rows);
        reach.last = std::max(reach.last, own.last + rows);
        for (Shape offset : own.offsets) {
          offset[axis] += by;
          if (reach.offsets.size() < mostOffsets)
            reach.offsets.insert(offset);
        }
      }
    }
  }

  bool paysToStore() const {
    // What the launches of the blocks' kernels cost.
    constexpr int64_t leastSaving = 1 << 18;
    int64_t recomputing = 0;
    int64_t storing = 2 * storeCost;
    for (Operation *op : nodes) {
      if (!isa<MapOp>(op))
        continue;
      size_t positions = reaches.find(op->getResult(0))->second.offsets.size();
      recomputing += costOf(op) * static_cast<int64_t>(positions);
      storing += costOf(op) + (llvm::any_of(op->getUsers(), shiftIsSome) ? storeCost : 0);
    }
    return 4 * recomputing > 5 * storing &&
           (recomputing - storing) >= leastSaving / sizeOf(result) &&
           llvm::all_of(llvm::make_first_range(reaches),
                        [&](Value value) { return !isLeaf(value) || isAtHand(value); });
  }

  Value build() {
    int64_t rows = shapeOf(result).front();
    int64_t margin = 0;
    for (const Reach &reach : llvm::make_second_range(reaches))
      margin = std::max(margin, reach.last - reach.first);
    height = std::clamp(std::max(elementsPerBlock / (sizeOf(result) / rows), 4 * margin),
                        int64_t{1}, rows);
    height = rt::divideUp(rows, rt::divideUp(rows, height));
    Round round(dag);
    Value next = round.carry(dag.index(0));
    Value whole = round.carry(dag.zeros(shapeOf(result), elementOf(result)));
    // The last block overlaps the one before it.
    start = dag.map(MapKind::Min, {next, dag.index(rows - height)});
    for (Operation *op : nodes) {
      dag.origin = Origin(op);
      blocks[op->getResult(0)] = blockOf(op);
    }
    Window window(rowsOf(result, 0, 0));
    window.starts[0] = start;
    round.carryOn(whole, window.writeInto(dag, whole));
    Value after = dag.map(MapKind::Add, {next, dag.index(height)});
    round.carryOn(next, after);
    round.close(dag.truth(true), dag.map(MapKind::Lt, {after, dag.index(rows)}));
    return round.resultOf(whole);
  }

private:
  /// Where a node is read, from the position of an element of the result.
  struct Reach {
    /// Along the first axis.
    int64_t first = 0;
    int64_t last = 0;
    std::set<Shape> offsets = std::set<Shape>();
  };

  static bool shiftIsSome(Operation *op) { return shiftOf(op).has_value(); }
  static bool isLeaf(Value value) {
    Operation *op = value.getDefiningOp();
    return !op || rankOf(value) == 0 || !(isa<MapOp>(op) || shiftOf(op));
  }

  /// Whether a leaf needs no memory of its own size.
  bool isAtHand(Value value) const {
    while (llvm::isa_and_present<BroadcastOp, ReshapeOp, PermuteOp, SliceOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return llvm::isa_and_present<IotaOp>(value.getDefiningOp()) || !value.getDefiningOp() ||
           sizeOf(value) * 8 <= sizeOf(result);
  }

  /// The node from `first` rows after the block's start to `last` rows after its end. Rows that the
  /// node does not have may hold anything.
  Value rowsOf(Value node, int64_t first, int64_t last) {
    if (rankOf(node) == 0)
      return node;
    int64_t count = height + last - first;
    if (Value block = blocks.lookup(node))
      return dag.slice(block, 0, dag.index(first - reaches[node].first), count);
    int64_t extent = shapeOf(node).front();
    int64_t before = std::max<int64_t>(-first, 0);
    int64_t after = std::max<int64_t>(shapeOf(result).front() + last - extent, 0);
    Value wanted = dag.map(MapKind::Add, {start, dag.index(first)});
    if (before + after == 0)
      return dag.slice(node, 0, wanted, count);
    // Padding the whole node would store it before the loop.
    int64_t inside = std::min(count, extent);
    Value nearest = dag.map(
        MapKind::Max, {dag.map(MapKind::Min, {wanted, dag.index(extent - inside)}), dag.index(0)});
    Value padded =
        dag.pad(dag.slice(node, 0, nearest, inside), 0, dag.index(before), before + inside + after);
    Value offset = dag.map(MapKind::Sub, {wanted, nearest});
    return dag.slice(padded, 0, dag.map(MapKind::Add, {offset, dag.index(before)}), count);
  }

  Value blockOf(Operation *op) {
    int64_t first = reaches[op->getResult(0)].first;
    int64_t last = reaches[op->getResult(0)].last;
    if (isa<MapOp>(op)) {
      auto operands = llvm::map_to_vector(
          op->getOperands(), [&](Value operand) { return rowsOf(operand, first, last); });
      return dag.rebuild(op, operands).front();
    }
    auto [axis, by] = shiftOf(op).value();
    Value source = op->getOperand(0);
    int64_t extent = shapeOf(op->getResult(0))[axis];
    if (axis != 0)
      return isa<SliceOp>(op) ? dag.slice(rowsOf(source, first, last), axis, dag.index(by), extent)
                              : dag.pad(rowsOf(source, first, last), axis, dag.index(-by), extent);
    Value block = rowsOf(source, first + by, last + by);
    if (isa<SliceOp>(op))
      return block;
    Value row = dag.map(MapKind::Add, {dag.coordinate(shapeOf(block), 0),
                                       dag.map(MapKind::Add, {start, dag.index(first + by)})});
    Value isInside =
        dag.map(MapKind::And, {dag.map(MapKind::Le, {dag.index(0), row}),
                               dag.map(MapKind::Lt, {row, dag.index(shapeOf(source)[0])})});
    return dag.select(isInside, block, dag.number(elementOf(block), 0));
  }

  DagBuilder &dag;
  Value result;
  SmallVector<Operation *> nodes;
  llvm::MapVector<Value, Reach> reaches;
  /// Of a block, and the row at which the current one starts.
  int64_t height = 0;
  Value start;
  DenseMap<Value, Value> blocks;
};

} // namespace

LogicalResult computeInBlocks(DagOp dag) {
  auto shiftsComputed = [](Operation &op) {
    return shiftOf(&op) && op.getOperand(0).getDefiningOp<MapOp>();
  };
  if (llvm::none_of(*dag.getBody(), shiftsComputed) ||
      llvm::any_of(*dag.getBody(), [](Operation &op) { return op.getNumRegions() != 0; }))
    return success();
  auto keep = [](DagBuilder &builder, Operation *op, ArrayRef<Value> operands) -> Rebuilt {
    return builder.rebuild(op, operands);
  };
  auto inBlocks = [](DagBuilder &builder, Value, Value output) {
    Value result = throughReshapes(output);
    if (sizeOf(result) <= 1)
      return output;
    Stencil stencil(builder, result);
    return stencil.paysToStore() ? builder.reshape(stencil.build(), shapeOf(output)) : output;
  };
  if (failed(rebuildDag(dag.getRegion(), keep, inBlocks)))
    return failure();
  tidyLoops(dag);
  for (RepeatOp loop : dag.getOps<RepeatOp>())
    loop->setDiscardableAttr(blocksName, mlir::UnitAttr::get(dag.getContext()));
  return success();
}

} // namespace oblea
