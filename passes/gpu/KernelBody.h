// The ops of a kernel, for one thread. Loops and products differ only in the strips they ask for.
#pragma once

#include "passes/gpu/Mapping.h"
#include "passes/gpu/ThreadBuilder.h"

namespace oblea::gpu {

/// Consecutive columns of the current row, at least the first of which lies before `end`. The
/// lanes past it repeat the last column, so that only stores and sums need to leave them out.
struct Strip {
  Value column;
  Value end;
  DenseMap<Operation *, Values> values = DenseMap<Operation *, Values>();
};

class KernelBody {
public:
  /// Takes the next parameters: the buffers, and then those of the signature.
  KernelBody(ThreadBuilder &code, ir::KernelOp kernel, const KernelStages &stages,
             const Variant &variant);

  /// The size of the axes in [first, end).
  Value span(int64_t first, int64_t end);
  /// Sets the coordinates on those axes.
  void enter(Value position, int64_t first, int64_t end);

  /// Stores happen only in the threads where `mayStore` holds.
  void emitScalars(ArrayRef<Operation *> ops, Value mayStore = {});
  /// Does all but the accumulating. The strip comes with the values that the pass recalls.
  void emitStrip(const KernelStages::Pass &pass, Strip &strip);
  Values lanesOf(Value value, const Strip &strip);
  Value isInside(const Strip &strip, int64_t lane);
  Value outputOf(ir::StoreOp store) { return buffers[kernel.getNumOperands() + store.getOutput()]; }

  const int64_t width;
  const int64_t rank;
  const int64_t groups;
  Values buffers;
  Values extents;
  DenseMap<Operation *, Value> scalars;

private:
  Value indexOf(Operation *access, Value column);
  Value pointerOf(Operation *access, Value column);
  /// At one column, which is null for an op that is the same along the row.
  Value emitOp(Operation *op, Value column, llvm::function_ref<Value(Value)> valueOf);
  bool isContiguous(Operation *op) const;
  Value columnOf(const Strip &strip, int64_t lane);
  void emitLoads(ArrayRef<Operation *> loads, Strip &strip);
  void emitStores(ArrayRef<Operation *> stores, Strip &strip);

  ThreadBuilder &code;
  ir::KernelOp kernel;
  const Variant &variant;
  KernelSignature signature;
  Values parameters;
  Values coordinates;
};

} // namespace oblea::gpu
