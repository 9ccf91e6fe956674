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
  for (int64_t axis = 0; axis < 2 && axis < layout.rank; ++axis)
    elements->extents[axis] = layout.extents[axis];
  if (tensor->storage->packing || isGpuInUse)
    return;
  elements->strides = {layout.rank == 1 ? layout.steps[0] : 1, layout.steps[0], layout.steps[0],
                       layout.steps[1]};
  std::array<int64_t, 3> limits = {layout.rank == 1 || layout.isRowMajor() ? elements->size : 0,
                                   layout.rank == 1 ? layout.extents[0] : 0,
                                   layout.rank == 2 ? layout.extents[0] : 0};
  for (size_t access = 0; access < limits.size(); ++access) {
    elements->limits[access] = limits[access];
    elements->limits[limits.size() + access] = tensor->readOnly ? 0 : limits[access];
  }
}

} // namespace oblea::rt
