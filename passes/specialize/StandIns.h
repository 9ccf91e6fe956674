#pragma once

#include "passes/program/ProgramView.h"
#include "runtime/plan/Callable.h"

namespace oblea {

/// Has `planner` plan a call of `function` on tensors of these shapes and scalars of value 1, and
/// runs nothing but static initializers. Fails through `rt::fail`.
bool planWithStandIns(ProgramView &program, Operation *function, ArrayRef<Shape> shapes,
                      rt::Planner planner);

} // namespace oblea
