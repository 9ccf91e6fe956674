#include "passes/cpu/Traversal.h"

namespace oblea {

using namespace ir;

static bool paysToUnrollRows(KernelOp kernel, const KernelStages &stages) {
  ArrayRef<int64_t> extents = kernel.getExtents();
  int64_t columns = extents.back();
  // Each length of row is compiled apart, which small tensors would never earn back.
  if (columns > 16 || extents[extents.size() - 2] < 32 || sizeOf(extents.drop_back()) < 2048)
    return false;
  return !stages.product && columns * stages.cost <= 2400 &&
         llvm::none_of(kernel.getOps<LoadOp>(), [&](LoadOp load) {
           return load.getNumOperands() && stages.levelOf(load) != KernelStages::Once;
         });
}

Traversal::Traversal(KernelOp kernel, const KernelStages &stages) {
  ArrayRef<int64_t> extents = kernel.getExtents();
  if (extents.size() < kernel.getGroups() + 2)
    return;
  if (paysToUnrollRows(kernel, stages)) {
    shortRow = extents.back();
    return;
  }
  for (LoadOp load : kernel.getOps<LoadOp>()) {
    ArrayRef<int64_t> strides = load.getStrides().take_back(2);
    if (strides[0] == 1 && std::abs(strides[1]) > 1 && !load.getNumOperands() && !stages.product &&
        load.getType().getIntOrFloatBitWidth() >= 32)
      transposed.push_back(load);
  }
}

std::string Traversal::key() const {
  std::string key = " short " + std::to_string(shortRow);
  for (LoadOp load : transposed)
    key += " " + std::to_string(std::distance(load->getBlock()->begin(), load->getIterator()));
  return key;
}

} // namespace oblea
