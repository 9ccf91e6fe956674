// For rows that are only reduced, and lie side by side in memory. Vectors run across the rows, and
// the columns go by one at a time, so memory is read in order. What would be the lanes of a row's
// accumulator are arrays in the workspace, with an element for each row.
#include "passes/cpu/KernelFunction.h"

namespace oblea::cpu {
namespace {

using namespace ir;

class TransposedRows : KernelFunction {
public:
  explicit TransposedRows(const Lowering &lowering) : KernelFunction(lowering, ".tile") {}

  void emit() {
    emitScalars(stages.invariant);
    Value next = code.tilePointer(offsetof(rt::Tile, workspace));
    auto take = [&] {
      return std::exchange(
          next, code.address(next, code.builder.getI64Type(), code.integer(lanes * height)));
    };
    for (AccumulateOp op : kernel.getOps<AccumulateOp>())
      reductions.push_back(
          {op, Accumulator(code, op), take(), Accumulator::sumsInBlocks(op) ? take() : Value()});
    forEachRun({}, [&](Value begin, Value end, const Values &) {
      goToRow(begin);
      rows = code.sub(end, begin);
      emitRun();
      return Values();
    });
  }

private:
  static constexpr int64_t height = Traversal::mostRowsSideBySide;

  struct Reduction {
    AccumulateOp op;
    Accumulator accumulator;
    Value totals;
    /// The two float32 chains of each lane, if it sums in blocks.
    Value chains;
  };
  /// Neighbouring rows, at one column.
  struct Strip {
    Value row;
    Value column;
    int64_t lanes;
    Value mask;
    DenseMap<Operation *, Value> values = DenseMap<Operation *, Value>();
  };

  Value at(Value arrays, Type element, Value number, Value row) {
    return code.address(arrays, element, code.add(code.mul(number, code.integer(height)), row));
  }

  /// For each of `count` arrays and each vector of rows.
  void forEachVector(int64_t count, llvm::function_ref<void(Value, Value)> body) {
    code.repeat(code.integer(0), code.integer(count), code.integer(1), [&](Value number) {
      code.repeat(code.integer(0), rows, code.integer(lanes),
                  [&](Value row) { body(number, row); });
    });
  }

  void clear(Reduction &reduction, Value arrays, Type element, int64_t count) {
    forEachVector(count, [&](Value number, Value row) {
      code.store(at(arrays, element, number, row), element,
                 reduction.accumulator.identityOf(element, lanes));
    });
  }

  void emitRun() {
    for (Reduction &each : reductions)
      clear(each, each.totals, each.accumulator.wideType(), lanes);
    Value block = code.integer(Accumulator::vectorsPerBlock * lanes);
    code.repeat(columnBegin, columnEnd, block, [&](Value first) {
      for (Reduction &each : reductions)
        if (each.chains)
          clear(each, each.chains, each.op.getType(), 2 * lanes);
      code.repeat(first, code.min(code.add(first, block), columnEnd), code.integer(1),
                  [&](Value column) { emitColumn(column); });
      for (Reduction &each : reductions)
        if (each.chains)
          endBlock(each);
    });
    code.repeat(code.integer(0), rows, code.integer(lanes), [&](Value row) {
      Strip strip{row, columnBegin, lanes, code.mask(code.sub(rows, row), lanes)};
      for (Reduction &each : reductions)
        strip.values[each.op] = finish(each, row);
      emitOps(stages.perRow.front(), strip, true);
      emitOps(stages.perRow.back(), strip, true);
    });
  }

  void emitColumn(Value column) {
    auto sweep = [&](Value from, Value to, int64_t width, bool masked) {
      code.repeat(from, to, code.integer(width), [&](Value row) {
        Strip strip{row, column, width, masked ? code.mask(code.sub(rows, row), lanes) : Value()};
        emitOps(stages.perRow.front(), strip, false);
        emitOps(stages.passes.front().ops, strip, false);
        for (Reduction &each : reductions)
          accumulate(each, strip);
      });
    };
    Value whole = code.both(rows, code.integer(-4 * lanes));
    sweep(code.integer(0), whole, 4 * lanes, false);
    sweep(whole, rows, lanes, true);
  }

  void accumulate(Reduction &each, Strip &strip) {
    Value values = vectorOf(each.op.getValue(), strip);
    Type type = each.chains ? each.op.getType() : each.accumulator.wideType();
    Value number = code.both(strip.column, code.integer((each.chains ? 2 : 1) * lanes - 1));
    Value place = at(each.chains ? each.chains : each.totals, type, number, strip.row);
    Value sofar = code.load(place, type, strip.lanes);
    code.store(place, type,
               each.chains ? code.apply(MapKind::Add, type, type, {sofar, values})
                           : each.accumulator.combine(sofar, each.accumulator.widen(values)));
  }

  void endBlock(Reduction &each) {
    Type wide = each.accumulator.wideType();
    forEachVector(lanes, [&](Value lane, Value row) {
      auto chain = [&](Value number) {
        return code.load(at(each.chains, each.op.getType(), number, row), each.op.getType(), lanes);
      };
      Value place = at(each.totals, wide, lane, row);
      code.store(
          place, wide,
          each.accumulator.endBlock(code.load(place, wide, lanes),
                                    {chain(lane), chain(code.add(lane, code.integer(lanes)))}));
    });
  }

  Value finish(Reduction &each, Value row) {
    Type wide = each.accumulator.wideType();
    Values totals(llvm::map_range(llvm::seq(lanes), [&](int64_t lane) {
      return code.load(at(each.totals, wide, code.integer(lane), row), wide, lanes);
    }));
    return each.accumulator.finish(each.accumulator.combineTotals(totals), extents.back());
  }

  Value vectorOf(Value value, Strip &strip) {
    Value vector = strip.values.lookup(value.getDefiningOp());
    return vector ? vector : code.splat(scalars.lookup(value.getDefiningOp()), strip.lanes);
  }

  void emitOps(ArrayRef<Operation *> ops, Strip &strip, bool stores) {
    for (Operation *op : ops) {
      Value result;
      if (isElementwise(op))
        result = emitElementwise(op, [&](Value input) { return vectorOf(input, strip); });
      else if (isa<LoadOp>(op))
        result = emitLoad(op, strip);
      else if (isa<StoreOp>(op) && stores)
        code.store(code.address(rowPointer(op), elementOfAccess(op), strip.row),
                   elementOfAccess(op), vectorOf(op->getOperand(0), strip), strip.mask);
      if (result)
        strip.values[op] = result;
    }
  }

  Value emitLoad(Operation *load, Strip &strip) {
    Type element = elementOfAccess(load);
    Value stride = layouts[load].back();
    Value start = rowPointer(load);
    start = stride ? code.address(start, element, code.mul(strip.column, stride)) : start;
    if (!layouts[load][rank - 1])
      return code.splat(code.load(start, element), strip.lanes);
    start = code.address(start, element, strip.row);
    if (stride) {
      Value ahead = code.address(start, element, code.mul(stride, code.integer(4)));
      for (int64_t byte = 0; byte < strip.lanes * rt::byteSize(toDType(element)); byte += 64)
        code.prefetch(code.byteAddress(ahead, code.integer(byte)));
    }
    return code.load(start, element, strip.lanes, strip.mask);
  }

  SmallVector<Reduction> reductions;
  /// Of the current run.
  Value rows;
};

} // namespace

void lowerTransposedRows(const Lowering &lowering) { TransposedRows(lowering).emit(); }

} // namespace oblea::cpu
