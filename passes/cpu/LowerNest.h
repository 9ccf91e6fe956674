// Writes a native loop as one function, whose scalars stay in registers.
//
//   oblea.repeat native %go (%i, %x) {         llvm.func @kernel.tile(...) {
//     %0 = oblea.slice %x axis 0 from %i   =>    scf.while (%i = ...) {
//     %1 = oblea.map neg(%0)                       %0 = llvm.load %x[%i]
//     %2 = oblea.update %x with %1 at (%i)         llvm.store llvm.fneg %0, %x[%i]
#pragma once

#include "passes/fusion/ScalarNest.h"
#include "passes/scalar/ScalarEmitter.h"

namespace oblea::cpu {

/// Loops with equal keys share their code, which takes most constants and strides as parameters.
struct NestSignature {
  explicit NestSignature(ir::RepeatOp loop);

  /// A number that is part of the code, or else the parameter that holds it.
  struct Number {
    int64_t bits = 0;
    int64_t parameter = -1;
  };

  ScalarNest nest;
  std::string key = "nest";
  std::vector<int64_t> parameters;
  /// A constant's value, or the stride for each start of a slice or an update.
  DenseMap<Operation *, SmallVector<Number, 2>> numbers;
};

/// Adds `kernel.tile`, which takes an `rt::Nest`.
void lowerNest(ir::RepeatOp loop, const NestSignature &signature, mlir::ModuleOp module,
               const CpuTarget &target);

} // namespace oblea::cpu
