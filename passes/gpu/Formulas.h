// The scalar results of a kernel that the host can work out as well, such as a loop's counter.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/cuda/Program.h"

namespace oblea::gpu {

rt::cuda::Formulas formulasOf(ir::KernelOp kernel);

} // namespace oblea::gpu
