// Gives a kernel as few axes as its accesses allow.
#include "passes/fusion/Draft.h"

namespace oblea::fusion {

using namespace ir;

std::pair<Shape, int64_t> arrangeAxes(Draft &draft) {
  SmallVector<std::pair<Operation *, ArrayRef<int64_t>>> accesses;
  for (Operation &op : *draft.body)
    if (isa<LoadOp, StoreOp, IndexOp>(op))
      accesses.emplace_back(
          &op, cast<mlir::DenseI64ArrayAttr>(*op.getInherentAttr("strides")).asArrayRef());
  int64_t last = std::ssize(draft.extents) - 1;
  auto [firstRow, endRow] = draft.columnAxes.value_or(std::pair(0, last));
  Shape order = llvm::to_vector<6>(llvm::seq(firstRow));
  llvm::append_range(order, llvm::seq(endRow, last));
  size_t groupAxes = order.size();
  llvm::append_range(order, llvm::seq(firstRow, endRow));
  order.push_back(last);

  bool keepsRows = draft.hasRow || draft.hasTotal || draft.columnAxes || draft.isProduct();
  auto isLimited = [&](int64_t axis) { return !draft.limits.empty() && draft.limits[axis]; };
  Shape extents;
  Shape kept;
  int64_t groups = 0;
  for (auto [position, axis] : llvm::enumerate(order)) {
    bool merges = position != 0 && position != groupAxes && (axis != last || !keepsRows) &&
                  !isLimited(axis) && !isLimited(kept.back()) &&
                  llvm::all_of(accesses, [&](auto access) {
                    return access.second[kept.back()] == access.second[axis] * draft.extents[axis];
                  });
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
  return {extents, groups};
}

} // namespace oblea::fusion
