// The GPU as a machine that the host drives one step at a time, which a plan with loops needs.
#pragma once

#include "runtime/cuda/Driver.h"
#include "runtime/plan/Loops.h"

namespace oblea::rt::cuda {

/// Runs the plan's steps, given the device addresses of all its buffers. Must be called on the
/// device.
bool runStepByStep(const Plan &plan, std::span<const Address> addresses, const Slot *slots,
                   Address arena);

} // namespace oblea::rt::cuda
