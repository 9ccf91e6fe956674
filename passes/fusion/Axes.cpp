// Gives a kernel as few axes as its accesses allow.
#include "passes/fusion/Draft.h"

namespace oblea::fusion {

using namespace ir;

KernelAxes arrangeAxes(Draft &draft, bool forGpu) {
  SmallVector<std::pair<Operation *, ArrayRef<int64_t>>> accesses;
  for (Operation &op : *draft.body)
    if (isa<LoadOp, StoreOp, IndexOp>(op))
      accesses.emplace_back(
          &op, cast<mlir::DenseI64ArrayAttr>(*op.getInherentAttr("strides")).asArrayRef());
  int64_t last = std::ssize(draft.extents) - 1;
  auto [firstRow, endRow] = draft.columnAxes.value_or(std::pair(0, last));
  auto continues = [&](int64_t outer, int64_t inner) {
    return llvm::all_of(accesses, [&](auto access) {
      return access.second[outer] == access.second[inner] * draft.extents[inner];
    });
  };
  // Short rows that lie far apart become long ones, of the axes after those that are reduced.
  constexpr int64_t shortestLongRow = 128;
  int64_t firstColumn = last;
  if (!forGpu && !draft.hasRow && !draft.hasTotal && draft.limits.empty() &&
      draft.columns() < shortestLongRow)
    while (firstColumn > endRow && continues(firstColumn - 1, firstColumn))
      --firstColumn;
  Shape order = llvm::to_vector<6>(llvm::seq(firstRow));
  llvm::append_range(order, llvm::seq(endRow, firstColumn));
  size_t groupAxes = order.size();
  llvm::append_range(order, llvm::seq(firstRow, endRow));
  llvm::append_range(order, llvm::seq(firstColumn, last + 1));

  bool keepsRows = draft.hasRow || draft.hasTotal || draft.columnAxes || draft.isProduct();
  auto isLimited = [&](int64_t axis) { return !draft.limits.empty() && draft.limits[axis]; };
  Shape extents;
  Shape kept;
  int64_t groups = 0;
  for (auto [position, axis] : llvm::enumerate(order)) {
    bool merges = position != 0 && position != groupAxes && (axis != firstColumn || !keepsRows) &&
                  !isLimited(axis) && !isLimited(kept.back()) && continues(kept.back(), axis);
    extents.push_back(draft.extents[axis] * (merges ? extents.pop_back_val() : 1));
    kept.resize(extents.size());
    kept.back() = axis;
    groups += !merges && position < groupAxes;
  }
  if (!llvm::equal(kept, llvm::seq(last + 1)))
    for (auto [op, strides] : accesses)
      op->setInherentAttr(draft.builder.getStringAttr("strides"),
                          draft.builder.getDenseI64ArrayAttr(Shape(
                              llvm::map_range(kept, [&](int64_t axis) { return strides[axis]; }))));
  if (!draft.limits.empty())
    draft.limits = llvm::map_to_vector<2>(kept, [&](int64_t axis) { return draft.limits[axis]; });
  return {extents, groups,
          firstColumn == last ? nullptr : draft.builder.getI64IntegerAttr(draft.columns())};
}

} // namespace oblea::fusion
