// Under `Fuse` and on a GPU, a loop whose rounds are elementwise runs inside the kernel, with each
// element in a register. Each result that is used gets a loop of its own, with only what it needs.
//
//   %y, %n = oblea.repeat %go (%x, %zero) {          %y = oblea.iterate %go (%x, %zero, ...) {
//   ^bb0(%a: tensor<8xf32>, %i: tensor<i64>):   =>   ^bb0(%a: f32, %i: i64, ...):
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// Whether a node of a loop's body allows that.
bool iteratesByElement(Operation *node);

/// Replaces the block's loops whose nodes all do. With `isEager`, also those inside other loops,
/// and those of `Vmap` from which each element leaves in its own time; but none with many results.
void iterateByElement(mlir::Block &block, bool isEager);

/// Of a loop from which each element leaves in its own time: the input that says whether it enters.
Value entrantsOf(ir::IterateOp loop);

} // namespace oblea
