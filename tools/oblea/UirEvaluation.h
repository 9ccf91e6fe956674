// Plans and runs a `.uir` program in an engine. Both fail through `rt::fail`.
#pragma once

#include "frontend/uir/Lowering.h"
#include "jit/engine/Engine.h"
#include "runtime/plan/Plan.h"

namespace oblea::uir {

/// Fails with null.
std::shared_ptr<const rt::Plan> plan(Engine &engine, const Program &program,
                                     const Request &request);

/// Gives the wanted arrays, and leaves the program as it was.
std::optional<std::vector<rt::Ref<rt::Tensor>>> evaluate(Engine &engine, const Program &program,
                                                         const Request &request);

} // namespace oblea::uir
