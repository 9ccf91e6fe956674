// The one implementation of each elementwise primitive. Host code and kernels both emit through
// it, on scalars and on vectors alike, which is why they agree to the bit.
#pragma once

#include "mlir-dialects/Dialect.h"

namespace oblea {

/// What code generation needs to know about the processor.
struct CpuTarget {
  /// float32 elements per vector register. 1 means a thread of a GPU, which has no C library.
  int lanes = 8;
  int vectorRegisters = 16;
  bool hasFma = true;
  /// A non-temporal prefetch goes to the L2 cache, and stays out of the L3. On other processors
  /// the line may be gone again before it is used.
  bool prefetchesPastL3 = false;
  /// One unit converts integers to floats, and it waits whenever a multiply-add starts.
  bool hasSlowConversion = false;
};

/// The type that holds a scalar in a register: itself, except that half and unsigned types are
/// their bits.
Type registerType(Type scalar);

/// Emits straight-line `llvm` ops, so that dialect must be loaded, and `scf` for the kinds whose
/// record says that they branch. Float `%` is a loop on a GPU.
class ScalarEmitter {
public:
  ScalarEmitter(mlir::OpBuilder &builder, const CpuTarget &target)
      : builder(builder), target(target) {}

  /// Applies `kind`, with the meaning that `oblea.map` gives it. The inputs have register types and
  /// are all scalars or all vectors of one length. `from` is the language type of the last input,
  /// and `to` that of the result. Never traps: integer division by zero gives 0.
  Value emit(Location location, ir::MapKind kind, Type from, Type to, mlir::ValueRange inputs);

private:
  mlir::OpBuilder &builder;
  const CpuTarget &target;
};

} // namespace oblea
