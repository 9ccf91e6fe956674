#include "passes/cpu/Traversal.h"

#include "passes/loops/Accumulator.h"
#include "runtime/plan/Tiling.h"

namespace oblea {

using namespace ir;

static bool isTransposed(LoadOp load) {
  ArrayRef<int64_t> strides = load.getStrides().take_back(2);
  return strides[0] == 1 && std::abs(strides[1]) > 1 && !load.getNumOperands() &&
         load.getType().getIntOrFloatBitWidth() >= 32;
}

static bool onlyReducesTransposedRows(KernelOp kernel, const KernelStages &stages) {
  if (stages.passes.size() != 1 || stages.cost > 100 || !stages.totals.empty() ||
      !stages.columns.empty() || !stages.hasRowReduction)
    return false;
  auto fits = [&](Operation &op) {
    ArrayRef<int64_t> strides = stridesOf(&op);
    if (strides.empty() || stages.levelOf(&op) == KernelStages::Once)
      return true;
    return isa<StoreOp>(op) ? strides.back() == 0
                            : isa<LoadOp>(op) && !op.getNumOperands() &&
                                  llvm::is_contained({0, 1}, strides[strides.size() - 2]);
  };
  return llvm::all_of(*kernel.getBody(), fits) &&
         llvm::any_of(kernel.getOps<LoadOp>(), isTransposed);
}

Traversal::Traversal(KernelOp kernel, const KernelStages &stages) : interior(kernel, stages) {
  ArrayRef<int64_t> extents = kernel.getExtents();
  llvm::copy_if(kernel.getOps<LoadOp>(), std::back_inserter(interleaved), [&](LoadOp load) {
    return llvm::is_contained({2, 3, 4}, load.getStrides().back()) && !load.getShift() &&
           load.getType().getIntOrFloatBitWidth() >= 32;
  });
  if (extents.size() < kernel.getGroups() + 2)
    return;
  items = kernel.getLimits() ? std::nullopt : Items::find(kernel, stages);
  // A few columns are sooner shuffled together than summed in a workspace.
  bool prefersItems = items && (!items->stack.empty() || items->columns <= 8);
  if (!kernel.getLimits() && !prefersItems && onlyReducesTransposedRows(kernel, stages)) {
    kind = TransposedRows;
    items.reset();
    return;
  }
  if (items) {
    kind = ShortRows;
    return;
  }
  if (rt::sumsColumnsInBlocks(sizeOf(extents.drop_front(kernel.getGroups()).drop_back()),
                              kernel.getSumColumns().value_or(extents.back())))
    llvm::copy_if(stages.columns, std::back_inserter(blockedColumns), Accumulator::sumsInBlocks);
  // A band has at least one row, which must not take much memory.
  if (!stages.product && extents.back() <= largestBand)
    llvm::copy_if(kernel.getOps<LoadOp>(), std::back_inserter(transposed), [&](LoadOp load) {
      return isTransposed(load) && !llvm::is_contained(interleaved, load);
    });
}

std::string Traversal::key() const {
  std::string key = " " + std::to_string(kind) + (items ? items->key() : "") +
                    (blockedColumns.empty() ? "" : " blocks") +
                    (interior.isEmpty() ? "" : " interior");
  auto numberOf = [](LoadOp load) {
    return std::to_string(std::distance(load->getBlock()->begin(), load->getIterator()));
  };
  for (MapOp bound : interior.bounds)
    key += interior.startsAt(bound) ? '[' : ']';
  for (LoadOp load : transposed)
    key += " t" + numberOf(load);
  for (LoadOp load : interleaved)
    key += " i" + numberOf(load) + ":" + std::to_string(load.getStrides().back());
  return key;
}

} // namespace oblea
