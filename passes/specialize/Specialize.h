// Partial evaluation of host code for one signature. Calls, fields and loops run now. Integer
// arithmetic on the arguments goes into the prologue, and the rest into a DAG.
//
//   oblea.func @f : (!oblea.tensor<f32>, i32) -> !oblea.tensor<f32> {
//     %0 = oblea.map lt(%n, %zero)
//     oblea.if %0 {
//       %1 = oblea.call @Tensor.neg(%x)
//
// becomes, for 8 elements and a negative n,
//
//   oblea.dag @f(%x: tensor<8xf32> argument 0) {
//     %y = oblea.map neg(%x)
//     oblea.output %y
//   } prologue [argument, constant, less, guard]
#pragma once

#include "passes/program/Imports.h"
#include "passes/program/ProgramView.h"
#include "runtime/plan/Callable.h"

namespace oblea {

/// Adds the DAG to a module, whose context need not be the program's. Fails with null, through
/// `rt::fail` or with `request.missingStatics` set.
ir::DagOp specialize(ProgramView &program, Operation *function, rt::PlanRequest &request,
                     mlir::ModuleOp into, Imports &imports);

} // namespace oblea
