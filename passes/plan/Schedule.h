// Which steps of a plan depend on which, and how they could run side by side.
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea {

constexpr int32_t mostStreams = 4;

/// An executor that stops at a failed check may start other steps early. One that cannot wait for
/// the outcome has each later step look at it.
enum class Checks : uint8_t { BeforeCommits, BeforeAllLaterSteps };

/// Gives each step its dependences, its stream and its events. Buffers must have their places.
void schedule(rt::Plan &plan, Checks checks = Checks::BeforeCommits);

/// Completes the schedule with times and wavefronts, and finds the critical path.
void estimateTimes(rt::Plan &plan);

} // namespace oblea
