// Makes a plan's kernels ready for a CPU: their tiles, their scratch memory and their code.
//
//   oblea.kernel(%x) over [1000] {            llvm.func @kernel.tile(...) {
//     %0 = oblea.load 0 at [1] + 0      =>      scf.for %i = ... step 32 {
//     %1 = oblea.map neg(%0)                      %0 = llvm.load ... : vector<32xf32>
//     oblea.store %1 to 0 at [1]                  %1 = llvm.fneg %0
//   }                                             llvm.store %1, ...
#pragma once

#include "passes/loops/CodeRequest.h"
#include "passes/plan/PlanAttributes.h"
#include "passes/scalar/ScalarEmitter.h"

namespace oblea::cpu {

/// Fails with null.
using CodeSource = llvm::function_ref<std::shared_ptr<const rt::KernelCode>(const CodeRequest &)>;

/// Fails through `rt::fail`.
bool completeSteps(const ExportedPlan &exported, const CpuTarget &target, CodeSource code);

} // namespace oblea::cpu
