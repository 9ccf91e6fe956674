// The arithmetic of a reduction, and the order in which a CPU combines values inside a tile.
//
// Column c of a row goes to lane c % lanes. A float32 sum alternates between two float32 vectors
// for a block of 32 vectors, and then adds both into a float64 vector; other reductions go straight
// to their wide vector. The lanes are combined last, by halving. Unrolling changes none of this.
#pragma once

#include "passes/loops/LoopBuilder.h"

namespace oblea {

class Accumulator {
public:
  static constexpr int64_t vectorsPerBlock = 32;

  Accumulator(LoopBuilder &code, ir::AccumulateOp op);

  /// Whether it sums in blocks.
  bool isBlocked() const { return blocked; }
  Type wideType() const { return wide; }
  static Type wideTypeOf(ir::AccumulateOp op);
  Value identityOf(Type type, int64_t lanes);
  Value identity(int64_t lanes) { return identityOf(wide, lanes); }

  /// What the loop over one block carries, given the wide vector; and the wide vector after it.
  Values beginBlock(Value total);
  void add(llvm::MutableArrayRef<Value> state, Value values, Value mask);
  Value endBlock(Value total, ArrayRef<Value> state);

  /// On values of the wide type.
  Value combine(Value left, Value right);
  Value widen(Value values) { return code.convert(values, element, wide); }
  Value combineLanes(Value total);
  /// The wide totals of rows that are shorter than a block, from a vector for each of their
  /// columns.
  Value combineColumns(ArrayRef<Value> columns);
  /// The result of the reduction, over `count` elements.
  Value finish(Value total, Value count);

private:
  LoopBuilder &code;
  ir::ReduceKind kind;
  ir::MapKind combiner;
  Type element;
  bool sequential;
  Type wide;
  bool blocked;
};

} // namespace oblea
