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
  /// The same reduction inside one block, where a sum in blocks does not widen.
  Accumulator withinBlock() const;

  /// Whether it sums in blocks.
  bool isBlocked() const { return blocked; }
  static bool sumsInBlocks(ir::AccumulateOp op);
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
  /// The same, where each lane is a value of its own.
  Value combineTotals(Values totals);
  /// The same order in two steps, for rows of at most one block, where a lane of that order need
  /// not be one of a vector: what a lane makes of its columns, and the wide total of the first
  /// lanes.
  Value chain(ArrayRef<Value> values);
  Value combineChains(ArrayRef<Value> chains);
  /// The second step for as many rows as there are lanes, each a vector of its lanes' chains.
  Value combineRows(Values rows);
  /// The result of the reduction, over `count` elements.
  Value finish(Value total, Value count);

private:
  Value fromIdentity(Value total);
  Value join(Value left, Value right, Type type);

  LoopBuilder &code;
  ir::ReduceKind kind;
  ir::MapKind combiner;
  Type element;
  bool sequential;
  Type wide;
  bool blocked;
};

} // namespace oblea
