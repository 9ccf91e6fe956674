#include "passes/loops/Accumulator.h"

namespace oblea {

using ir::MapKind;
using ir::ReduceKind;

static bool isExtreme(ReduceKind kind) {
  return kind == ReduceKind::Min || kind == ReduceKind::Max;
}

Accumulator::Accumulator(LoopBuilder &code, ir::AccumulateOp op)
    : code(code), kind(op.getKind()), combiner(kind == ReduceKind::Min    ? MapKind::Min
                                               : kind == ReduceKind::Max  ? MapKind::Max
                                               : kind == ReduceKind::Prod ? MapKind::Mul
                                                                          : MapKind::Add),
      element(op.getType()), sequential(ir::isSequential(op)), wide(wideTypeOf(op)),
      blocked(sumsInBlocks(op)) {}

Accumulator Accumulator::withinBlock() const {
  Accumulator narrow = *this;
  narrow.wide = blocked ? element : wide;
  return narrow;
}

bool Accumulator::sumsInBlocks(ir::AccumulateOp op) {
  bool isColumnMean = op.getKind() == ReduceKind::Mean && op.getExtent() == ir::Extent::Column;
  return wideTypeOf(op) != op.getType() && op.getKind() != ReduceKind::Prod && !isColumnMean;
}

Type Accumulator::wideTypeOf(ir::AccumulateOp op) {
  bool widens = op.getType().isF32() && !isExtreme(op.getKind()) && !ir::isSequential(op);
  return widens ? mlir::Float64Type::get(op.getContext()) : op.getType();
}

Value Accumulator::combine(Value left, Value right) {
  Value result = code.apply(combiner, wide, wide, {right, left});
  if (!sequential || kind != ReduceKind::Max || wide.isInteger())
    return result;
  // Of equal numbers only zeros differ, and 0 beats -0.
  Type bits = code.builder.getIntegerType(wide.getIntOrFloatBitWidth());
  Value common = code.both(code.apply(MapKind::Bitcast, wide, bits, left),
                           code.apply(MapKind::Bitcast, wide, bits, right));
  return code.select(code.apply(MapKind::Eq, wide, code.builder.getI1Type(), {left, right}),
                     code.apply(MapKind::Bitcast, bits, wide, common), result);
}

Value Accumulator::identityOf(Type type, int64_t lanes) {
  // A fold is to give its first element unchanged, even if that is -0.
  if (!isExtreme(kind))
    return code.number(ir::numberAttr(type, kind == ReduceKind::Prod ? 1.0
                                            : sequential             ? -0.0
                                                                     : 0.0),
                       lanes);
  if (!type.isInteger())
    return code.number(ir::numberAttr(type, kind == ReduceKind::Min ? INFINITY : -INFINITY), lanes);
  unsigned width = type.getIntOrFloatBitWidth();
  return code.number(
      ir::fromSlot(type, kind == ReduceKind::Min ? llvm::maxIntN(width) : llvm::minIntN(width)),
      lanes);
}

Values Accumulator::beginBlock(Value total) {
  return blocked ? Values(2, identityOf(element, lanesOf(total))) : Values{total};
}

void Accumulator::add(llvm::MutableArrayRef<Value> state, Value values, Value mask) {
  int64_t lanes = lanesOf(state[0]);
  if (mask)
    values = code.select(mask, values, identityOf(element, lanes));
  // Any order gives an extreme the same bits, so take the one with the shortest chain.
  for (int64_t half = lanesOf(values) / 2; isExtreme(kind) && half >= lanes; half /= 2)
    values = combine(code.part(values, 0, half), code.part(values, half, half));
  for (int64_t first = 0; first < lanesOf(values); first += lanes) {
    Value next = code.part(values, first, lanes);
    if (blocked)
      state[0] =
          std::exchange(state[1], code.apply(MapKind::Add, element, element, {state[0], next}));
    else
      state[0] = combine(state[0], widen(next));
  }
}

Value Accumulator::endBlock(Value total, ArrayRef<Value> state) {
  return blocked ? combine(total, widen(code.apply(MapKind::Add, element, element, state)))
                 : state[0];
}

Value Accumulator::combineLanes(Value total) {
  for (int64_t half = lanesOf(total) / 2; half > 0; half /= 2)
    total = combine(code.part(total, 0, half), code.part(total, half, half));
  return code.firstLane(total);
}

/// Null stands for the identity.
Value Accumulator::join(Value left, Value right, Type type) {
  return left && right ? code.apply(combiner, type, type, {right, left}) : left ? left : right;
}

Value Accumulator::chain(ArrayRef<Value> values) {
  Values chains(2);
  for (auto [number, value] : llvm::enumerate(values)) {
    Value &own = chains[blocked ? number % 2 : 0];
    own = blocked ? join(own, value, element) : join(own, widen(value), wide);
  }
  return join(chains[0], chains[1], element);
}

Value Accumulator::combineChains(ArrayRef<Value> chains) {
  Values totals(code.target.lanes);
  for (auto [total, own] : llvm::zip(totals, chains))
    total = blocked ? widen(own) : own;
  return fromIdentity(combineTotals(totals));
}

Value Accumulator::combineRows(Values rows) {
  int64_t lanes = code.target.lanes;
  for (Value &row : rows)
    row = blocked ? widen(row) : row;
  // Each round halves every row, and packs the halves of two vectors into one.
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    Shape low(llvm::map_range(
        llvm::seq(lanes), [&](int64_t lane) { return lane & half ? lanes + lane - half : lane; }));
    Shape high(llvm::map_range(low, [&](int64_t lane) { return lane + half; }));
    for (int64_t i = 0; i < half; ++i)
      rows[i] = combine(code.shuffle(rows[i], rows[i + half], low),
                        code.shuffle(rows[i], rows[i + half], high));
  }
  return fromIdentity(rows[0]);
}

/// A sum starts from 0, so it is never -0.
Value Accumulator::fromIdentity(Value total) {
  return combiner == MapKind::Add ? combine(identity(lanesOf(total)), total) : total;
}

Value Accumulator::combineTotals(Values totals) {
  for (size_t half = totals.size() / 2; half > 0; half /= 2)
    for (size_t lane = 0; lane < half; ++lane)
      totals[lane] = join(totals[lane], totals[lane + half], wide);
  return totals[0];
}

Value Accumulator::finish(Value total, Value count) {
  int64_t lanes = lanesOf(total);
  if (kind == ReduceKind::Mean)
    total = code.apply(MapKind::Div, wide, wide,
                       {total, code.splat(code.convert(count, count.getType(), wide), lanes)});
  // Which of -0 and 0 an extreme met first must not show.
  if (isExtreme(kind) && !wide.isInteger() && !sequential)
    total =
        code.apply(MapKind::Add, wide, wide, {total, code.number(ir::numberAttr(wide, 0), lanes)});
  return code.convert(total, wide, element);
}

} // namespace oblea
