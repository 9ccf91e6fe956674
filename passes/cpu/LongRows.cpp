// Vectors run along the columns. Each pass over a row is a loop over several vectors at a time,
// then a masked loop over what is left. Values that a row shares stay scalars.
#include "passes/cpu/KernelFunction.h"

namespace oblea::cpu {
namespace {

using namespace ir;
using rt::Tile;

class LongRows : KernelFunction {
public:
  explicit LongRows(const Lowering &lowering) : KernelFunction(lowering, ".tile") {}

  void emit() {
    emitScalars(stages.invariant);
    scratch = code.tilePointer(offsetof(Tile, scratch));
    streaming = code.equal(code.tileInteger(offsetof(Tile, streaming)), code.integer(1));
    for (auto [number, op] : llvm::enumerate(stages.columns)) {
      Accumulator accumulator(code, op);
      code.loop(columnBegin, columnEnd, lanes, {}, [&](Value column, const Values &) {
        code.store(slotRow(columnTotals, number, accumulator.wideType(), column),
                   accumulator.wideType(), accumulator.identity(lanes));
        return Values();
      });
    }

    Values totals;
    for (AccumulateOp op : stages.totals)
      totals.push_back(Accumulator(code, op).identity(lanes));
    storeTotals(forEachRun(totals, [&](Value begin, Value end, const Values &sofar) {
      return traversal.transposed.empty() ? emitRows(begin, end, sofar)
                                          : emitBands(begin, end, sofar);
    }));
    if (streams)
      code.branch(streaming, [&] { code.fence(); });
  }

private:
  /// Consecutive columns of the current row.
  struct Strip {
    Value column;
    int64_t lanes;
    Value mask;
    DenseMap<Operation *, Value> values = DenseMap<Operation *, Value>();
  };

  /// Each band of rows starts with the copies of what is read transposed.
  Values emitBands(Value begin, Value end, const Values &totals) {
    Value height = code.tileInteger(offsetof(Tile, bandRows));
    bandPitch = code.tileInteger(offsetof(Tile, bandPitch));
    for (auto [number, load] : llvm::enumerate(traversal.transposed))
      bands[load] = code.address(
          code.tilePointer(offsetof(Tile, bands)), code.builder.getI64Type(),
          code.product({code.integer(static_cast<int64_t>(number)), height, bandPitch}));
    return code.loop(begin, end, height, totals, [&](Value first, const Values &sofar) {
      Value rows = code.min(height, code.sub(end, first));
      goToRow(first);
      for (LoadOp load : traversal.transposed) {
        Value stride = layouts[load].back();
        code.call(code.tilePointer(offsetof(Tile, transpose)),
                  {bands[load], bandPitch,
                   code.address(rowPointer(load), load.getType(), code.mul(columnBegin, stride)),
                   stride, rows, code.sub(columnEnd, columnBegin),
                   code.integer(rt::byteSize(toDType(load.getType())))});
      }
      return emitRows(first, code.add(first, rows), sofar);
    });
  }

  Values emitRows(Value begin, Value end, const Values &totals) {
    if (rank == 1)
      return emitRow(begin, begin, totals);
    return code.loop(begin, end, 1, totals,
                     [&](Value row, const Values &sofar) { return emitRow(row, begin, sofar); });
  }

  Values emitRow(Value row, Value firstOfBand, Values totals) {
    goToRow(row);
    auto copiedRow = [&](Value rows, Type element, Value number, Value length) {
      return code.address(rows, element, code.sub(code.mul(number, length), columnBegin));
    };
    if (stages.product)
      rowBases[stages.product] = copiedRow(scratch, stages.product.getType(), rowInTile, pitch);
    for (LoadOp load : traversal.transposed)
      rowBases[load] =
          copiedRow(bands[load], load.getType(), code.sub(row, firstOfBand), bandPitch);
    for (auto [number, pass] : llvm::enumerate(stages.passes)) {
      emitScalars(stages.perRow[number]);
      emitPass(pass, totals);
    }
    emitScalars(stages.perRow.back());
    return totals;
  }

  bool isContiguous(Operation *load) const {
    return stridesOf(load).back() == 1 || bands.contains(load);
  }

  /// Wide vectors give the processor independent work while it waits on long chains.
  int64_t unrollFor(const KernelStages::Pass &pass) const {
    auto isWide = [](Operation *op) {
      return op->getNumResults() && op->getResult(0).getType().getIntOrFloatBitWidth() == 64;
    };
    bool gathers = llvm::any_of(pass.ops, [&](Operation *op) {
      return isa<LoadOp>(op) && (!isContiguous(op) || op->getNumOperands() > 1);
    });
    if (gathers || pass.cost > 400)
      return 1;
    return llvm::any_of(pass.ops, isWide) || pass.cost > 120 ? 2 : 4;
  }

  const KernelStages::Pass *busiestPass() const {
    return &*llvm::max_element(
        stages.passes, [](const auto &left, const auto &right) { return left.cost < right.cost; });
  }

  /// A single pass fetches a little ahead of itself. Of several, only the first to read an input
  /// would wait for memory, so the longest fetches the next row.
  void prefetch(const Strip &strip) {
    constexpr int64_t distance = 1024;
    for (LoadOp load : kernel.getOps<LoadOp>()) {
      Value rowStride = rank > 1 ? layouts[load][rank - 1] : Value();
      if ((rank > 1 && !rowStride) || load.getStrides().back() != 1 || load.getNumOperands() ||
          stages.product)
        continue;
      int64_t size = rt::byteSize(toDType(load.getType()));
      Value ahead = stages.passes.size() > 1 ? rowStride : code.integer(distance / size);
      Value next = code.address(rowPointer(load), load.getType(), code.add(ahead, strip.column));
      for (int64_t byte = 0; byte < strip.lanes * size; byte += 64)
        code.prefetch(code.byteAddress(next, code.integer(byte)));
    }
  }

  void emitPass(const KernelStages::Pass &pass, Values &totals) {
    SmallVector<Accumulator> accumulators;
    SmallVector<AccumulateOp> reductions;
    Values wide;
    for (Operation *op : pass.ops) {
      if (!stridesOf(op).empty() && !bands.contains(op))
        rowBases[op] = isa<IndexOp>(op) ? rowStart(op) : rowPointer(op);
      auto reduction = dyn_cast<AccumulateOp>(op);
      if (!reduction || reduction.getExtent() == Extent::Column)
        continue;
      reductions.push_back(reduction);
      accumulators.emplace_back(code, reduction);
      const auto *total = llvm::find(stages.totals, reduction);
      wide.push_back(total == stages.totals.end() ? accumulators.back().identity(lanes)
                                                  : totals[total - stages.totals.begin()]);
    }

    auto emitRange = [&](Value begin, Value end, Values sums) {
      Values state;
      SmallVector<size_t> starts = {0};
      for (auto [accumulator, sum] : llvm::zip(accumulators, sums)) {
        state.append(accumulator.beginBlock(sum));
        starts.push_back(state.size());
      }
      auto stateOf = [&](Values &all, size_t i) {
        return llvm::MutableArrayRef(all).slice(starts[i], starts[i + 1] - starts[i]);
      };
      auto sweep = [&](Value from, Value to, int64_t width, bool masked) {
        state = code.loop(from, to, width, state, [&](Value column, Values now) {
          Strip strip{column, width, masked ? code.mask(code.sub(end, column), width) : Value()};
          if (!masked && &pass == busiestPass())
            prefetch(strip);
          emitStrip(pass, strip);
          for (auto [i, reduction] : llvm::enumerate(reductions))
            accumulators[i].add(stateOf(now, i), vectorOf(reduction.getValue(), strip), strip.mask);
          return now;
        });
      };
      int64_t width = unrollFor(pass) * lanes;
      Value whole = code.add(begin, code.both(code.sub(end, begin), code.integer(-width)));
      sweep(begin, whole, width, false);
      sweep(whole, end, lanes, true);
      for (auto [i, accumulator] : llvm::enumerate(accumulators))
        sums[i] = accumulator.endBlock(sums[i], stateOf(state, i));
      return sums;
    };
    int64_t block = Accumulator::vectorsPerBlock * lanes;
    if (llvm::any_of(accumulators, std::mem_fn(&Accumulator::isBlocked)))
      wide = code.loop(columnBegin, columnEnd, block, wide, [&](Value begin, const Values &sums) {
        return emitRange(begin, code.min(code.add(begin, code.integer(block)), columnEnd), sums);
      });
    else
      wide = emitRange(columnBegin, columnEnd, wide);

    for (auto [reduction, accumulator, sum] : llvm::zip(reductions, accumulators, wide)) {
      if (reduction.getExtent() == Extent::Row)
        scalars[reduction] = accumulator.finish(accumulator.combineLanes(sum), extents.back());
      else
        totals[llvm::find(stages.totals, reduction) - stages.totals.begin()] = sum;
    }
  }

  Value vectorOf(Value value, Strip &strip) {
    if (!value)
      return {};
    Value &vector = strip.values[value.getDefiningOp()];
    return vector ? vector
                  : vector = code.splat(scalars.lookup(value.getDefiningOp()), strip.lanes);
  }

  /// Each lane's column times the access's stride.
  Value laneOffsets(Operation *access, Strip &strip) {
    Value stride = layouts[access].back();
    if (!stride)
      return code.number(code.builder.getI64IntegerAttr(0), strip.lanes);
    Value ramp = code.ramp(strip.lanes, code.builder.getI64Type());
    if (stridesOf(access).back() == 1)
      return code.add(code.splat(strip.column, strip.lanes), ramp);
    return code.add(code.splat(code.mul(strip.column, stride), strip.lanes),
                    code.mul(ramp, code.splat(stride, strip.lanes)));
  }

  Value emitLoad(LoadOp op, Strip &strip) {
    Value mask = code.both(strip.mask, vectorOf(op.getGuard(), strip));
    bool scattered =
        op.getShift() && stages.levelOf(op.getShift().getDefiningOp()) == KernelStages::PerPoint;
    Value index = strip.column;
    if (scattered || !isContiguous(op))
      index = scattered ? code.add(laneOffsets(op, strip), vectorOf(op.getShift(), strip))
                        : laneOffsets(op, strip);
    return code.load(code.address(rowBases[op], op.getType(), index), op.getType(), strip.lanes,
                     mask);
  }

  void emitStore(StoreOp op, Strip &strip) {
    Type element = op.getValue().getType();
    Value value = vectorOf(op.getValue(), strip);
    Value pointer = code.address(rowBases[op], element, strip.column);
    auto plain = [&] { code.store(pointer, element, value, strip.mask); };
    if (strip.mask || stages.product || element.getIntOrFloatBitWidth() < 32)
      return plain();
    // Tiles start on whole vectors of their row, so the row's start tells for all of them.
    streams = true;
    code.branch(
        code.both(streaming, code.isAlignedToVectors(rowBases[op])),
        [&] { code.stream(pointer, value); }, plain);
  }

  void emitStrip(const KernelStages::Pass &pass, Strip &strip) {
    auto kept = [&](Operation *op) {
      return slotRow(scratch, stages.scratchRows.lookup(op), op->getResult(0).getType(),
                     strip.column);
    };
    for (Operation *op : pass.recalled)
      strip.values[op] = code.load(kept(op), op->getResult(0).getType(), strip.lanes);
    for (Operation *op : pass.ops) {
      Value result;
      if (auto map = dyn_cast<MapOp>(op)) {
        result = emitMap(map, [&](Value input) { return vectorOf(input, strip); });
      } else if (auto load = dyn_cast<LoadOp>(op)) {
        result = emitLoad(load, strip);
      } else if (auto store = dyn_cast<StoreOp>(op)) {
        emitStore(store, strip);
      } else if (isa<IndexOp>(op)) {
        result = code.add(code.splat(rowBases[op], strip.lanes), laneOffsets(op, strip));
      } else if (auto matrix = dyn_cast<ProductOp>(op)) {
        result = code.load(code.address(rowBases[op], matrix.getType(), strip.column),
                           matrix.getType(), strip.lanes, strip.mask);
      } else if (const auto *column = llvm::find(stages.columns, cast<AccumulateOp>(op));
                 column != stages.columns.end()) {
        Accumulator accumulator(code, *column);
        Type wide = accumulator.wideType();
        Value sums = slotRow(columnTotals, column - stages.columns.begin(), wide, strip.column);
        Value values = accumulator.widen(vectorOf(op->getOperand(0), strip));
        code.store(sums, wide, accumulator.combine(code.load(sums, wide, strip.lanes), values));
      }
      if (result)
        strip.values[op] = result;
      if (stages.scratchRows.contains(op))
        code.store(kept(op), op->getResult(0).getType(), result);
    }
  }

  Value scratch;
  Value streaming;
  bool streams = false;
  DenseMap<Operation *, Value> bands;
  Value bandPitch;
  /// Of the current row.
  DenseMap<Operation *, Value> rowBases;
};

} // namespace

void lowerLongRows(const Lowering &lowering) { LongRows(lowering).emit(); }

} // namespace oblea::cpu
