// The copy that an eager `reshape` makes when strides cannot express it. No plan is involved.
#pragma once

#include "runtime/tensor/Tensor.h"

namespace oblea::rt::cuda {

/// Fills a new tensor with the source's elements in row-major order, without leaving the device.
bool gather(Tensor &target, const Tensor &source);

} // namespace oblea::rt::cuda
