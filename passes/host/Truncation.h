// Casts from floats to integers in hot host code. A float that fits takes one instruction, and only
// any other goes through the tests that saturate.
#pragma once

#include "passes/host/Frame.h"

namespace oblea::host {

bool isTruncation(ir::MapOp op);
/// `number` is the lowered operand, and `saturate` emits the general case.
Value truncate(Frame &frame, ir::MapOp op, Value number, llvm::function_ref<Value()> saturate);

/// If the result is only a position in a tensor: a number that equals it, or else is negative. Null
/// if there is no quick way to one.
Value truncateToPosition(Frame &frame, ir::MapOp op, Value number);

} // namespace oblea::host
