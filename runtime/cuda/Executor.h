// Replays a plan on the GPU.
#pragma once

#include "runtime/plan/Replay.h"

namespace oblea::rt::cuda {

/// Returns while the kernels still run, unless the host needs something that they compute.
bool execute(Replay &replay, Slot *result);

} // namespace oblea::rt::cuda
