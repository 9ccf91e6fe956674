#include "passes/cpu/Interior.h"

#include "llvm/ADT/SetVector.h"

namespace oblea {

using namespace ir;

/// The index and the constant that a test of a position compares, or nulls.
static std::pair<IndexOp, ConstantOp> sidesOf(MapOp op) {
  bool isLower = op.getKind() == MapKind::Le;
  if (!isLower && op.getKind() != MapKind::Lt)
    return {};
  auto index = op.getOperand(isLower).getDefiningOp<IndexOp>();
  auto limit = op.getOperand(!isLower).getDefiningOp<ConstantOp>();
  return index && limit ? std::pair(index, limit) : std::pair<IndexOp, ConstantOp>();
}

static bool combinesTests(MapOp op, const DenseSet<Value> &tests) {
  auto isConstant = [&](unsigned number, bool wanted) {
    auto constant = op.getOperand(number).getDefiningOp<ConstantOp>();
    return constant && (toSlot(constant.getValueAttr()) != 0) == wanted;
  };
  if (!op.getType().isInteger(1) || !tests.contains(op.getOperand(0)))
    return false;
  if (op.getKind() == MapKind::And)
    return tests.contains(op.getOperand(1));
  return op.getKind() == MapKind::Select && isConstant(2, false) &&
         (isConstant(1, true) || tests.contains(op.getOperand(1)));
}

static DenseSet<Value> findSteady(KernelOp kernel, const KernelStages &stages,
                                  ArrayRef<MapOp> bounds) {
  DenseSet<Value> steady;
  DenseSet<Value> level(llvm::from_range,
                        llvm::map_range(bounds, [](MapOp bound) -> Value { return bound; }));
  auto isLevel = [&](Value value) {
    return level.contains(value) || stages.levelOf(value.getDefiningOp()) != KernelStages::PerPoint;
  };
  for (Operation &op : *kernel.getBody()) {
    if (auto index = dyn_cast<IndexOp>(op); index && index.getStrides().back() == 1)
      steady.insert(index);
    auto map = dyn_cast<MapOp>(op);
    if (!map)
      continue;
    auto moving = llvm::filter_to_vector(map.getInputs(), std::not_fn(isLevel));
    if (moving.empty())
      level.insert(map);
    else if (map.getKind() == MapKind::Add && moving.size() == 1 && steady.contains(moving.front()))
      steady.insert(map);
  }
  return steady;
}

Interior::Interior(KernelOp kernel, const KernelStages &stages) {
  constexpr int64_t fewestColumns = 64;
  constexpr int64_t mostCost = 800;
  int64_t columns = kernel.getExtents().back();
  // A reduction's order must not depend on where the interior starts.
  if (columns < fewestColumns || stages.cost > mostCost || !kernel.getOps<AccumulateOp>().empty())
    return;
  int64_t first = 0;
  int64_t end = columns;
  DenseSet<Value> tests;
  llvm::SetVector<Operation *> ofRows;
  for (Operation &op : *kernel.getBody()) {
    bool isPerPoint = stages.levelOf(&op) == KernelStages::PerPoint;
    for (Value operand : op.getOperands())
      if (isPerPoint && tests.contains(operand) &&
          stages.levelOf(operand.getDefiningOp()) != KernelStages::PerPoint)
        ofRows.insert(operand.getDefiningOp());
    auto map = dyn_cast<MapOp>(op);
    if (!map)
      continue;
    auto [index, limit] = sidesOf(map);
    if (index || combinesTests(map, tests))
      tests.insert(map);
    if (!index || index.getStrides().back() != 1)
      continue;
    bounds.push_back(map);
    int64_t column = toSlot(limit.getValueAttr()) - index.getOffset();
    bool isSameInAllRows = llvm::count(index.getStrides(), 0) + 1 == std::ssize(index.getStrides());
    if (isSameInAllRows && (map.getKind() == MapKind::Le) != (column <= columns / 2))
      failing.insert(map);
    if (startsAt(map))
      first = std::max(first, column);
    else
      end = std::min(end, column);
  }
  if (end <= first || end - first < columns / 2) {
    bounds.clear();
    return;
  }
  rowTests = ofRows.takeVector();
  steady = findSteady(kernel, stages, bounds);
}

} // namespace oblea
