// What each of a kernel's functions starts from: its arguments, addresses and scalar values.
#pragma once

#include "passes/cpu/TileBuilder.h"
#include "passes/cpu/Traversal.h"
#include "passes/loops/Accumulator.h"
#include "runtime/plan/Plan.h"

namespace oblea::cpu {

/// A kernel, and where its code goes.
struct Lowering {
  ir::KernelOp kernel;
  mlir::ModuleOp module;
  StringRef name;
  const CpuTarget &target;
  KernelStages stages{kernel};
  KernelSignature signature{kernel};
  Traversal traversal{kernel, stages};
};

/// These add `NAME.tile`, one for each `Traversal::Kind`.
void lowerLongRows(const Lowering &lowering);
void lowerShortRows(const Lowering &lowering);
void lowerTransposedRows(const Lowering &lowering);

/// How far a loop fetches ahead of what it reads.
constexpr int64_t prefetchBytes = 1024;

inline Type elementOfAccess(Operation *access) {
  return (isa<ir::StoreOp>(access) ? access->getOperand(0) : access->getResult(0)).getType();
}

class KernelFunction {
protected:
  KernelFunction(const Lowering &lowering, StringRef suffix);

  Value outputOf(ir::StoreOp store) { return buffers[kernel.getNumOperands() + store.getOutput()]; }
  Value product(int64_t firstAxis, int64_t endAxis);
  Value totalAt(Value tile, size_t number);
  /// An element of one of the padded rows at `rows`, which have room for any type.
  Value slotRow(Value rows, size_t number, Type element, Value column);
  /// An access's index at the start of the current row, and its address there.
  Value rowStart(Operation *access);
  Value rowPointer(Operation *access);

  Value emitElementwise(Operation *op, llvm::function_ref<Value(Value)> valueOf);
  void emitScalars(ArrayRef<Operation *> ops);
  /// Sets the coordinates of the tile's group.
  void enterGroup();
  /// Goes through the tile's rows in runs that differ in the last `axes` row axes alone. The body
  /// gets the range of positions in those, and goes there with one of the next two.
  Values forEachRun(ArrayRef<Value> carried, llvm::function_ref<Values(Value, Value, Values)> body,
                    int64_t axes = 1);
  void goToRow(Value row);
  void goToItem(Value item);
  /// From each total's wide vector.
  void storeTotals(ArrayRef<Value> totals);

  TileBuilder code;
  ir::KernelOp kernel;
  const KernelStages &stages;
  const KernelSignature &signature;
  const Traversal &traversal;
  int64_t lanes;
  int64_t rank;
  int64_t groups;

  Values extents;
  /// For each access, its offset and its strides; null for a stride of 0.
  DenseMap<Operation *, Values> layouts;
  Value pitch;
  Value columnBegin;
  Value columnEnd;
  Value columnTotals;
  /// How many of the tile's rows come before the current one.
  Value rowInTile;
  DenseMap<Operation *, Value> scalars;

private:
  void unravel(Value position, int64_t firstAxis, int64_t endAxis);

  Values buffers;
  /// Of the current row.
  Values coordinates;
  /// The coordinate of the tile's first row, if the current run went back that far.
  Value runOrigin;
};

} // namespace oblea::cpu
