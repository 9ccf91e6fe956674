#pragma once

#include "runtime/plan/Plan.h"

namespace oblea {

/// Replays a plan symbolically, trusting neither its order nor its dependence edges. Returns the
/// first thing that is wrong: a number out of range, a read of what was not written or has been
/// overwritten, a race between streams, or a check after a write to an argument.
std::optional<std::string> findFault(const rt::Plan &plan);

} // namespace oblea
