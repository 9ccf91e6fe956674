// The ops of a kernel, for one thread. Loops and products differ only in the strips they ask for.
#pragma once

#include "passes/gpu/Tiles.h"

namespace oblea::gpu {

struct Row {
  Values coordinates;
  /// False for a thread without a row of its own. It repeats the last one, and must not store.
  Value isActive;
  /// What is the same along the row.
  DenseMap<Operation *, Value> scalars = DenseMap<Operation *, Value>();
};

/// A few columns of a row. Those from `end` on hold anything, and stores and sums leave them out.
/// With a null `end` there are none.
struct Strip {
  const Row *row;
  Value column;
  Value spacing;
  Value end;
  DenseMap<Operation *, Values> values = DenseMap<Operation *, Values>();
};

class KernelBody {
public:
  /// Takes the next parameters: the buffers, and then those of the signature.
  KernelBody(ThreadBuilder &code, ir::KernelOp kernel, const Variant &variant);

  /// How much of an extent to go through, where `limit` is an input's number or -1.
  Value lengthOf(int64_t limit, Value extent);
  /// For a kernel with limits. `team` serves unless it is null or follows from a length.
  Tiles<Value> tilesWithin(const KernelStages &stages, Value team);
  /// The size of the axes in [first, end).
  Value span(int64_t first, int64_t end);
  /// A row of a group; with a null group, one of all rows.
  Row rowAt(Value group, Value row, Value isActive = {});

  /// For the ops that are the same everywhere.
  void emitInvariants(ArrayRef<Operation *> ops);
  /// Stores happen only in the threads where `mayStore` holds, and never if it is null.
  void emitScalars(Row &row, ArrayRef<Operation *> ops, Value mayStore);
  /// All these loads are in flight together.
  void emitLoads(ArrayRef<Operation *> loads, llvm::MutableArrayRef<Strip> strips);
  /// Does all but the accumulating. The strip may come with some of its values.
  void emitStrip(const KernelStages::Pass &pass, Strip &strip);
  Values lanesOf(Value value, const Strip &strip);
  /// Null if it always is.
  Value isInside(const Strip &strip, int64_t lane);
  /// Where a reduction down the columns puts a result.
  void storeColumn(ir::AccumulateOp op, Value position, Value value);

  const int64_t width;
  const int64_t rank;
  const int64_t groups;
  Values buffers;
  /// With limits, the lengths. Those can be 0.
  Values extents;
  DenseMap<Operation *, Value> invariants;

private:
  Value scalarOf(const Row &row, Value value) const;
  Value outputOf(ir::StoreOp store) { return buffers[kernel.getNumOperands() + store.getOutput()]; }
  Value indexOf(Operation *access, const Row &row, Value column);
  Value pointerOf(Operation *access, const Row &row, Value column);
  /// At one column, which is null for an op that is the same along the row.
  Value emitOp(Operation *op, const Row &row, Value column, Value isInside,
               llvm::function_ref<Value(Value)> valueOf);
  Values emitLanes(Operation *op, const Strip &strip);
  bool isOneAccess(Operation *op, const Row &row) const;
  Value columnOf(const Strip &strip, int64_t lane);
  void emitStores(ArrayRef<Operation *> stores, Strip &strip);

  ThreadBuilder &code;
  ir::KernelOp kernel;
  const Variant &variant;
  KernelSignature signature;
  Values parameters;
};

} // namespace oblea::gpu
