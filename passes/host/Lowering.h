// From host ops to the LLVM dialect, making reference counts and run-time checks explicit.
//
//   oblea.func @f : (i32, i32) -> i32 {       llvm.func @host.f(%limit, %result, %a, %b) -> i1 {
//     %0 = oblea.map div(%a, %b)        =>      llvm.cond_br %isNotZero, ^divide, ^fail
//     oblea.return(%0)                        ^divide: ... llvm.store %0, %result
#pragma once

#include "passes/host/HostModule.h"

namespace oblea::host {

/// Fills in the body of `module.definitionOf(function)`. Fails through `rt::fail`.
LogicalResult lowerFunction(HostModule &module, Operation *function, Heat heat);

} // namespace oblea::host
