// The gradient of a loop is a second loop, which goes through the rounds backwards. The first one
// is made to push onto a tape what the second needs of each round.
//
//   %y, %t = oblea.repeat (%x, %empty) {       %g0, %t0 = oblea.repeat (%gy, %t) {
//     %n = oblea.map sin(%now)                   %rest, %now = oblea.pop %tape
//     %more = oblea.push %tape, %now             %g = oblea.map chain(%gn, cos(%now))
#pragma once

#include "passes/autodiff/Pullback.h"

namespace oblea {

/// Takes one of the loop's spare tapes.
void pullBackLoop(ir::RepeatOp loop, Pullback &back);

} // namespace oblea
