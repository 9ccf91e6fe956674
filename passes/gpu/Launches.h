// From a plan to the launches that carry it out on a GPU, and the kernels that those need.
//
//   oblea.kernel(%x) over [1000] {            gpu.module @kernels {
//     %0 = oblea.load 0 at [1] + 0              gpu.func @tiles(...) kernel {
//     %1 = oblea.map neg(%0)            =>        %thread = gpu.thread_id x
//     oblea.store %1 to 0 at [1]                  ...
//   }                                             %1 = llvm.fneg %0 : vector<4xf32>
#pragma once

#include "passes/loops/CodeRequest.h"
#include "passes/plan/PlanAttributes.h"
#include "runtime/cuda/Program.h"

namespace oblea::gpu {

using Module = std::shared_ptr<const rt::cuda::Module>;

/// What the code may use.
struct Features {
  /// Later architectures have nothing more that the kernels use.
  static constexpr int newest = 80;

  /// As in `sm_80`.
  int architecture = newest;

  /// Tensor cores for both half types, asynchronous copies, and 99 KiB of shared memory a block.
  bool isModern() const { return architecture >= newest; }
};

/// Supplies PTX. Fails with null.
using ModuleSource = llvm::function_ref<Module(const CodeRequest &)>;

/// First changes the plan's schedule, so that every step comes after the checks that precede it.
/// Fails through `rt::fail`, with null.
std::shared_ptr<const rt::cuda::Program> describeLaunches(const ExportedPlan &exported,
                                                          Features features, ModuleSource modules);

} // namespace oblea::gpu
