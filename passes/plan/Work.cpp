#include "passes/plan/Work.h"

namespace oblea {

using namespace ir;

std::pair<int64_t, int64_t> measureWork(KernelOp kernel, const KernelStages &stages) {
  int64_t points = sizeOf(kernel.getExtents());
  int64_t flops = 0;
  SmallVector<int64_t> touched(kernel.getNumOperands());
  for (Operation &op : *kernel.getBody()) {
    KernelStages::Level level =
        isa<AccumulateOp>(op) ? KernelStages::PerPoint : stages.levelOf(&op);
    int64_t runs = level == KernelStages::PerPoint ? points
                   : level == KernelStages::PerRow ? points / kernel.getExtents().back()
                                                   : 1;
    if (isa<MapOp, IterateOp, AccumulateOp>(op))
      flops = std::min(flops + runs, int64_t{1} << 60);
    if (auto load = dyn_cast<LoadOp>(op))
      touched[load.getInput()] =
          std::min(touched[load.getInput()] + runs, sizeOf(kernel.getOperand(load.getInput())));
  }
  if (stages.product) {
    flops += 2 * points * stages.product.getShape().back();
    for (unsigned operand : {0, 1})
      touched[operand] = sizeOf(kernel.getOperand(operand));
  }
  int64_t bytes = 0;
  for (auto [operand, elements] : llvm::zip(kernel.getOperands(), touched))
    bytes += elements * rt::byteSize(toDType(elementOf(operand)));
  for (Value result : kernel.getResults())
    bytes += bytesOf(result);
  return {bytes, flops};
}

} // namespace oblea
