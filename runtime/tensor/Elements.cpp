#include "runtime/tensor/Elements.h"

#include "runtime/tensor/Tensor.h"

namespace oblea::rt {

void describeElements(const Tensor *tensor, Elements *elements) {
  *elements = {};
  if (!tensor)
    return;
  const Layout &layout = tensor->layout;
  elements->data = tensor->data;
  elements->size = layout.size();
  auto rank = static_cast<size_t>(layout.rank);
  for (size_t axis = 0; axis < std::min(rank, Elements::mostAxes); ++axis) {
    elements->extents[axis] = layout.extents[axis];
    elements->strides[axis] = layout.steps[axis];
  }
  if (tensor->storage->packing || isGpuInUse)
    return;
  elements->flatStride = rank == 1 ? layout.steps[0] : 1;
  elements->readLimits[0] = rank == 1 || layout.isRowMajor() ? elements->size : 0;
  if (rank >= 1 && rank <= Elements::mostAxes)
    elements->readLimits[rank] = layout.extents[0];
  if (!tensor->readOnly)
    elements->writeLimits = elements->readLimits;
}

} // namespace oblea::rt
