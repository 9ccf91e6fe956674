#include "passes/cpu/Items.h"

#include "passes/dag/DagBuilder.h"
#include "runtime/plan/Tiling.h"

namespace oblea {
namespace {

using namespace ir;

/// With fewer rows along an axis, vectors that run along it would mostly be part empty.
constexpr int64_t fewestRows = 32;
constexpr int64_t widestLanes = 16;
static_assert(fewestRows <= rt::fewestRowsPerColumnTile, "an item that folds is one tile");

std::optional<Items> shapeItems(KernelOp kernel, const KernelStages &stages) {
  ArrayRef<int64_t> extents = kernel.getExtents();
  size_t groups = kernel.getGroups();
  // Each shape is compiled apart, which small tensors would never earn back.
  if (sizeOf(extents.drop_back()) < rt::manyRows)
    return std::nullopt;
  Items items{.stages = &stages, .axis = extents.size() - 2, .columns = extents.back()};
  for (; extents[items.axis] * items.rows() < fewestRows; --items.axis) {
    if (items.folds)
      return std::nullopt;
    items.stack.insert(items.stack.begin(), extents[items.axis]);
    items.folds = items.axis == groups;
  }
  return items;
}

Items::Access chooseAccess(const Items &items, Operation *access) {
  ArrayRef<int64_t> strides = stridesOf(access).drop_front(items.axis);
  Shape offsets = items.offsetsOf(access, items.rows());
  int64_t size = std::ssize(offsets);
  bool isDense = strides.front() == size && llvm::equal(offsets, llvm::seq(size));
  auto load = dyn_cast<LoadOp>(access);
  if (load && load.getShift() &&
      items.stages->levelOf(load.getShift().getDefiningOp()) != KernelStages::Once)
    return Items::Access::Computed;
  if (load && load.getGuard())
    return isDense ? Items::Access::Guarded : Items::Access::Computed;
  if (isa<IndexOp>(access) || strides.front() == 0)
    return Items::Access::Fixed;
  if (isDense)
    return Items::Access::Dense;
  auto [lowest, highest] = std::ranges::minmax(offsets);
  // Beyond this, a vector in memory holds too few of the elements.
  int64_t widest = widestLanes * size;
  if (load && std::abs(strides.front()) <= widest && highest - lowest < widest)
    return Items::Access::Picked;
  return load && items.stack.empty() && strides.front() == 1 ? Items::Access::Planar
                                                             : Items::Access::Copied;
}

/// Longer rows fill their vectors anyway, and gain only in how their reductions end.
bool paysForLongRows(const Items &items, KernelOp kernel, const KernelStages &stages) {
  if (items.folds && !stages.hasRowReduction)
    return items.columns <= 64;
  return items.columns % 16 == 0 && items.columns <= 128 && stages.hasRowReduction &&
         stages.totals.empty() && stages.columns.empty() &&
         llvm::all_of(kernel.getOps<LoadOp>(), [](LoadOp load) {
           return llvm::is_contained({0, 1}, load.getStrides().back()) && !load.getNumOperands();
         });
}

/// Each access and each reduction down the rows takes a buffer on the stack, and a caller's stack
/// may be small.
bool fitsStack(const Items &items, const KernelStages &stages) {
  constexpr int64_t mostVectors = 400;
  int64_t perRow = std::ssize(stages.totals) + std::ssize(stages.columns);
  perRow *= items.columns + 1;
  for (auto [op, access] : items.accesses)
    perRow += items.lengthOf(op) * (access == Items::Access::Planar ? 2 : 1);
  return perRow * items.period(widestLanes) <= mostVectors * widestLanes;
}

} // namespace

std::optional<Items> Items::find(KernelOp kernel, const KernelStages &stages) {
  std::optional<Items> items = stages.product ? std::nullopt : shapeItems(kernel, stages);
  if (!items)
    return std::nullopt;
  bool isLong = items->columns > rt::longestShortRow;
  if ((isLong && !paysForLongRows(*items, kernel, stages)) ||
      items->columns * stages.cost > (isLong ? 1000 : 2400))
    return std::nullopt;
  for (Operation &op : *kernel.getBody()) {
    if (stridesOf(&op).empty() || stages.levelOf(&op) == KernelStages::Once)
      continue;
    // Past the last row such a load gives zeros beside the others' values, on which a loop may not
    // end.
    if (isa<LoadOp>(op) && op.getNumOperands() && !kernel.getOps<IterateOp>().empty())
      return std::nullopt;
    items->accesses[&op] = chooseAccess(*items, &op);
  }
  return fitsStack(*items, stages) ? items : std::nullopt;
}

Shape Items::offsetsOf(Operation *access, int64_t count) const {
  ArrayRef<int64_t> strides = stridesOf(access).drop_front(axis);
  Shape offsets;
  for (int64_t row = 0; row < count; ++row) {
    int64_t start = 0;
    int64_t rest = row;
    for (size_t inner = stack.size(); inner-- > 0; rest /= stack[inner])
      start += rest % stack[inner] * strides[inner + 1];
    for (int64_t column = 0; column < lengthOf(access); ++column)
      offsets.push_back(start + rest * strides.front() + column * strides.back());
  }
  return offsets;
}

std::string Items::key() const {
  std::string key = rt::toString(dims(stack)) + std::to_string(columns) + (folds ? " folds " : " ");
  for (auto [op, access] : accesses) {
    key += static_cast<char>(access);
    if (access == Access::Picked)
      key += rt::toString(dims(stridesOf(op).drop_front(axis)));
  }
  return key;
}

} // namespace oblea
