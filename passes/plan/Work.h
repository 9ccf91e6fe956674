#pragma once

#include "passes/fusion/KernelStages.h"

namespace oblea {

/// The bytes that the kernel has to read and write at least, and its arithmetic operations.
std::pair<int64_t, int64_t> measureWork(ir::KernelOp kernel, const KernelStages &stages);

} // namespace oblea
