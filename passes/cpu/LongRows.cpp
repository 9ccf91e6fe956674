// Vectors run along the columns. Each pass over a row is a loop over several vectors at a time,
// then a masked loop over what is left. Values that a row shares stay scalars.
//
// Where a row is reduced, each pass goes through a batch of rows before the next pass starts, so
// that the processor has other rows to work on while a reduction's last steps wait for each other.
#include "passes/cpu/Gathers.h"
#include "passes/cpu/KernelFunction.h"
#include "runtime/plan/Tiling.h"
#include "llvm/ADT/MapVector.h"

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
    batchRows = code.tileInteger(offsetof(Tile, batchRows));
    lastRow = code.sub(code.tileInteger(offsetof(Tile, rowEnd)),
                       code.add(code.tileInteger(offsetof(Tile, rowBegin)), code.integer(1)));
    for (auto [number, op] : llvm::enumerate(stages.columns)) {
      Accumulator accumulator(code, op);
      code.loop(columnBegin, columnEnd, lanes, {}, [&](Value column, const Values &) {
        code.store(slotRow(columnTotals, number, accumulator.wideType(), column),
                   accumulator.wideType(), accumulator.identity(lanes));
        if (Value block = blockOf(op, column))
          code.store(block, typeOf(op), accumulator.identityOf(typeOf(op), lanes));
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
    /// It lies in the interior.
    bool isInside = false;
    DenseMap<Operation *, Value> values = DenseMap<Operation *, Value>();
  };

  /// Each band of rows starts with the copies of what is read transposed.
  Values emitBands(Value begin, Value end, const Values &totals) {
    Value height = code.tileInteger(offsetof(Tile, bandRows));
    bandPitch = code.tileInteger(offsetof(Tile, bandPitch));
    for (auto [number, load] : llvm::enumerate(traversal.transposed))
      bands[load] = code.address(
          code.tilePointer(offsetof(Tile, workspace)), code.builder.getI64Type(),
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
    firstOfBand = begin;
    auto emitRow = [&](Value row, Values sofar) {
      enterRow(row);
      emitScalars(stages.perRow.front());
      for (const KernelStages::Pass &pass : stages.passes)
        emitPass(pass, sofar);
      return sofar;
    };
    if (!stages.hasRowReduction)
      return rank == 1 ? emitRow(begin, totals) : code.loop(begin, end, 1, totals, emitRow);
    return code.loop(begin, end, batchRows, totals, [&](Value first, const Values &sofar) {
      return emitBatch(first, code.min(batchRows, code.sub(end, first)), sofar);
    });
  }

  Values emitBatch(Value first, Value count, Values totals) {
    // Each row's scalars wait here between the loops. LLVM drops those that nothing reads.
    SmallVector<std::pair<Operation *, Value>> kept;
    auto forEachRow = [&](ArrayRef<Value> carried, llvm::function_ref<Values(Values)> body) {
      return code.loop(code.integer(0), count, 1, carried, [&](Value number, Values now) {
        rowInBatch = number;
        enterRow(code.add(first, number));
        for (auto [op, buffer] : kept)
          scalars[op] = code.load(code.address(buffer, typeOf(op), number), typeOf(op));
        return body(std::move(now));
      });
    };
    auto keep = [&](ArrayRef<Operation *> ops) {
      for (Operation *op : ops) {
        if (!op->getNumResults())
          continue;
        Value buffer = code.stackBuffer(typeOf(op), Tile::largestBatch);
        code.store(code.address(buffer, typeOf(op), rowInBatch), typeOf(op), scalars[op]);
        kept.emplace_back(op, buffer);
      }
    };
    for (auto [number, pass] : llvm::enumerate(stages.passes)) {
      SmallVector<Operation *> reduced;
      totals = forEachRow(totals, [&](Values sofar) {
        if (number == 0) {
          emitScalars(stages.perRow.front());
          keep(stages.perRow.front());
        }
        reduced = emitPass(pass, sofar);
        return sofar;
      });
      if (reduced.empty())
        continue;
      forEachRow({}, [&](const Values &) {
        for (Operation *op : reduced) {
          Accumulator accumulator(code, cast<AccumulateOp>(op));
          Value sum = code.load(rowSum(cast<AccumulateOp>(op)), accumulator.wideType(), lanes);
          scalars[op] = accumulator.finish(accumulator.combineLanes(sum), extents.back());
        }
        emitScalars(stages.perRow[number + 1]);
        keep(reduced);
        keep(stages.perRow[number + 1]);
        return Values();
      });
    }
    return totals;
  }

  static Type typeOf(Operation *op) { return op->getResult(0).getType(); }

  /// Where the current row's wide vector waits.
  Value rowSum(AccumulateOp op) {
    Type wide = Accumulator::wideTypeOf(op);
    Value &buffer = rowSums[op];
    buffer = buffer ? buffer : code.stackBuffer(wide, Tile::largestBatch * lanes);
    return code.address(buffer, wide, code.mul(rowInBatch, code.integer(lanes)));
  }

  void enterRow(Value row) {
    goToRow(row);
    auto copiedRow = [&](Value rows, Type element, Value number, Value length) {
      return code.address(rows, element, code.sub(code.mul(number, length), columnBegin));
    };
    if (stages.product)
      rowBases[stages.product] = copiedRow(scratch, stages.product.getType(), rowInTile, pitch);
    for (LoadOp load : traversal.transposed)
      rowBases[load] =
          copiedRow(bands[load], load.getType(), code.sub(row, firstOfBand), bandPitch);
  }

  bool isContiguous(Operation *load) const {
    return stridesOf(load).back() == 1 || bands.contains(load);
  }

  /// Whether the load reads neighbours in the interior, although its positions are computed.
  bool isSteady(Operation *load) const {
    return stridesOf(load).back() == 0 &&
           traversal.interior.steady.contains(cast<LoadOp>(load).getShift());
  }

  /// Wide vectors give the processor independent work while it waits on long chains.
  int64_t unrollFor(const KernelStages::Pass &pass) const {
    auto isWide = [](Operation *op) {
      return op->getNumResults() && op->getResult(0).getType().getIntOrFloatBitWidth() == 64;
    };
    auto gathers = llvm::filter_to_vector(pass.ops, [&](Operation *op) {
      return isa<LoadOp>(op) && ((!isContiguous(op) && !isSteady(op)) || op->getNumOperands() > 1);
    });
    // Bytes fill only a quarter of a vector, which outweighs a longer gather.
    if (!gathers.empty() || pass.cost > 400)
      return pass.cost <= 400 &&
                     llvm::all_of(gathers, [](Operation *op) { return typeOf(op).isInteger(8); })
                 ? 2
                 : 1;
    return llvm::any_of(pass.ops, isWide) || pass.cost > 120 ? 2 : 4;
  }

  const KernelStages::Pass *busiestPass() const {
    return &*llvm::max_element(
        stages.passes, [](const auto &left, const auto &right) { return left.cost < right.cost; });
  }

  /// A single pass fetches a page ahead of itself. Of several, only the first to read an input
  /// would wait for memory, so the longest fetches the next batch. An epilogue fetches the results
  /// of its next strip, which arrive while that is multiplied.
  void prefetch(const Strip &strip) {
    for (Operation &op : *kernel.getBody()) {
      if (!(stages.product ? isa<StoreOp>(op) : isa<LoadOp>(op) && !op.getNumOperands()))
        continue;
      Value rowStride = rank > 1 ? layouts[&op][rank - 1] : Value();
      int64_t step = stridesOf(&op).back();
      bool isInterleaved = llvm::is_contained(traversal.interleaved, &op);
      if ((step != 1 && !isInterleaved) || (!rowStride && (rank > 1 || stages.product)))
        continue;

      Type element = elementOfAccess(&op);
      int64_t size = rt::byteSize(toDType(element));
      Value ahead = stages.product ? code.mul(rowStride, code.integer(rt::ProductTile::tallest))
                    : stages.passes.size() > 1 ? code.mul(rowStride, batchRows)
                                               : code.integer(4 * prefetchBytes / size);
      Value here = code.mul(strip.column, code.integer(step));
      Value next = code.address(rowPointer(&op), element, code.add(ahead, here));
      for (int64_t byte = 0; byte < strip.lanes * step * size; byte += 64)
        code.prefetch(code.byteAddress(next, code.integer(byte)), stages.product ? 2 : 1);
    }
  }

  /// Of a stencil's loads from one input, only the furthest reads anything new.
  void prefetchFront(const KernelStages::Pass &pass, const Strip &strip) {
    llvm::MapVector<uint64_t, LoadOp> furthest;
    for (Operation *op : pass.ops)
      if (auto load = dyn_cast<LoadOp>(op); load && load.getStrides().back() == 1)
        if (LoadOp &known = furthest[load.getInput()];
            !known || known.getOffset() < load.getOffset())
          known = load;
    for (auto [input, load] : furthest) {
      Value here = code.address(rowBases[load], load.getType(), strip.column);
      for (int64_t byte = 0; byte < strip.lanes * rt::byteSize(toDType(load.getType())); byte += 64)
        code.prefetch(code.byteAddress(here, code.integer(prefetchBytes + byte)), 1);
    }
  }

  /// The column from which a bound holds, or no longer holds.
  Value columnOf(MapOp bound) {
    bool isLower = bound.getKind() == MapKind::Le;
    return code.sub(scalars.lookup(bound.getOperand(!isLower).getDefiningOp()),
                    rowBases[bound.getOperand(isLower).getDefiningOp()]);
  }

  /// Counted from the tile's first column, positions fit 32 bits and compare twice as fast.
  void testBounds(Strip &strip) {
    Type narrow = code.builder.getI32Type();
    auto inTile = [&](Value column) {
      return code.splat(code.convert(code.sub(column, columnBegin), column.getType(), narrow),
                        strip.lanes);
    };
    for (MapOp bound : traversal.interior.bounds) {
      Value position = code.add(inTile(strip.column), code.ramp(strip.lanes, narrow));
      Value limit = inTile(code.max(columnBegin, code.min(columnOf(bound), columnEnd)));
      if (bound.getKind() == MapKind::Le)
        std::swap(position, limit);
      strip.values[bound] = code.apply(bound.getKind(), narrow, bound.getType(), {position, limit});
    }
  }

  /// Goes through the interior, and has `sweep` take what lies before and after it. Each part
  /// starts on a whole vector.
  void sweepAround(const KernelStages::Pass &pass, Value begin, Value end,
                   llvm::function_ref<void(Value, Value)> sweep) {
    // Wider strips would leave more to the slower code of the edges.
    int64_t width = std::min<int64_t>(unrollFor(pass), 2) * lanes;
    const Interior &interior = traversal.interior;
    Value first = begin;
    Value last = end;
    for (MapOp bound : interior.bounds) {
      bool isLower = interior.startsAt(bound);
      Value column = code.max(begin, code.min(columnOf(bound), end));
      (isLower ? first : last) = isLower ? code.max(first, column) : code.min(last, column);
    }
    auto rounded = [&](Value from, Value to, int64_t unit) {
      return code.add(from, code.both(code.sub(to, from), code.integer(-unit)));
    };
    first = code.min(rounded(begin, code.add(first, code.integer(lanes - 1)), lanes), end);
    last = rounded(first, code.max(first, last), width);
    for (Operation *test : interior.rowTests)
      last = code.select(scalars.lookup(test), last, first);

    code.repeat(code.integer(0), code.integer(2), code.integer(1), [&](Value side) {
      Value isBefore = code.equal(side, code.integer(0));
      sweep(code.select(isBefore, begin, last), code.select(isBefore, first, end));
      code.repeat(code.select(isBefore, first, last), last, code.integer(width), [&](Value column) {
        Strip strip{column, width, Value(), true};
        prefetchFront(pass, strip);
        Value yes = code.number(code.builder.getBoolAttr(true), width);
        for (Operation *test : interior.rowTests)
          strip.values[test] = yes;
        for (MapOp bound : interior.bounds)
          strip.values[bound] = interior.failing.contains(bound) ? code.negate(yes) : yes;
        emitStrip(pass, strip);
      });
    });
  }

  /// Returns the row reductions, whose wide vectors it leaves at `rowSum`.
  SmallVector<Operation *> emitPass(const KernelStages::Pass &pass, Values &totals) {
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
          testBounds(strip);
          emitStrip(pass, strip);
          for (auto [i, reduction] : llvm::enumerate(reductions))
            accumulators[i].add(stateOf(now, i), vectorOf(reduction.getValue(), strip), strip.mask);
          return now;
        });
      };
      if (traversal.interior.isEmpty()) {
        int64_t width = unrollFor(pass) * lanes;
        Value whole = code.add(begin, code.both(code.sub(end, begin), code.integer(-width)));
        sweep(begin, whole, width, false);
        sweep(whole, end, lanes, true);
      } else {
        sweepAround(pass, begin, end, [&](Value from, Value to) { sweep(from, to, lanes, true); });
      }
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

    for (AccumulateOp op : traversal.blockedColumns)
      if (llvm::is_contained(pass.ops, op))
        endBlockIfFull(op);
    SmallVector<Operation *> reduced;
    for (auto [reduction, accumulator, sum] : llvm::zip(reductions, accumulators, wide)) {
      if (reduction.getExtent() == Extent::Row) {
        code.store(rowSum(reduction), accumulator.wideType(), sum);
        reduced.push_back(reduction);
      } else {
        totals[llvm::find(stages.totals, reduction) - stages.totals.begin()] = sum;
      }
    }
    return reduced;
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
    if (Value stride = layouts[op].back(); stride && !scattered && !isContiguous(op)) {
      Value first = code.address(rowBases[op], op.getType(), code.mul(strip.column, stride));
      if (llvm::is_contained(traversal.interleaved, op))
        return loadInterleaved(code, first, op.getType(), op.getStrides().back(), strip.lanes,
                               mask);
      if (!mask)
        return loadStrided(code, first, op.getType(), stride, strip.lanes);
    }
    Value index = strip.column;
    if (scattered || !isContiguous(op))
      index = scattered ? code.add(laneOffsets(op, strip), vectorOf(op.getShift(), strip))
                        : laneOffsets(op, strip);
    if (scattered && strip.isInside && isSteady(op))
      return code.load(code.address(rowBases[op], op.getType(), code.firstLane(index)),
                       op.getType(), strip.lanes, mask);
    if (scattered && !op.getGuard())
      return loadIndexed(code, rowBases[op], op.getType(), index, mask);
    Value address = code.address(rowBases[op], op.getType(), index);
    bool mayBeOutside = op.getGuard() && index == strip.column && !strip.isInside;
    return mayBeOutside ? loadGuarded(code, address, op.getType(), mask)
                        : code.load(address, op.getType(), strip.lanes, mask);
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

  Value scratchAt(int64_t number, Value row, Type element, Value column) {
    row = code.add(code.mul(code.integer(number), batchRows), row);
    return code.address(code.address(scratch, code.builder.getI64Type(), code.mul(row, pitch)),
                        element, column);
  }

  /// Where a column reduction has the float32 sums of its block of rows, if it has any.
  Value blockOf(AccumulateOp op, Value column) {
    const auto *found = llvm::find(traversal.blockedColumns, op);
    return found == traversal.blockedColumns.end()
               ? Value()
               : scratchAt(stages.scratchRows.size() + (found - traversal.blockedColumns.begin()),
                           code.integer(0), typeOf(op), column);
  }

  void addToColumns(AccumulateOp op, Value column, Value values) {
    Accumulator accumulator(code, op);
    Type wide = accumulator.wideType();
    Value sums = slotRow(columnTotals, llvm::find(stages.columns, op) - stages.columns.begin(),
                         wide, column);
    code.store(
        sums, wide,
        accumulator.combine(code.load(sums, wide, lanesOf(values)), accumulator.widen(values)));
  }

  void endBlockIfFull(AccumulateOp op) {
    Value last = code.sub(code.tileInteger(offsetof(Tile, rowsPerBlock)), code.integer(1));
    Value full = code.equal(code.both(rowInTile, last), last);
    code.branch(code.select(full, full, code.equal(rowInTile, lastRow)), [&] {
      code.repeat(columnBegin, columnEnd, code.integer(lanes), [&](Value column) {
        Value block = blockOf(op, column);
        addToColumns(op, column, code.load(block, typeOf(op), lanes));
        code.store(block, typeOf(op), Accumulator(code, op).identityOf(typeOf(op), lanes));
      });
    });
  }

  void emitStrip(const KernelStages::Pass &pass, Strip &strip) {
    auto kept = [&](Operation *op) {
      return scratchAt(stages.scratchRows.lookup(op), rowInBatch, typeOf(op), strip.column);
    };
    for (Operation *op : pass.recalled)
      strip.values[op] = code.load(kept(op), op->getResult(0).getType(), strip.lanes);
    for (Operation *op : pass.ops) {
      Value result = strip.values.lookup(op);
      if (result)
        continue;
      if (isElementwise(op)) {
        result = emitElementwise(op, [&](Value input) { return vectorOf(input, strip); });
      } else if (auto load = dyn_cast<LoadOp>(op)) {
        result = emitLoad(load, strip);
      } else if (auto store = dyn_cast<StoreOp>(op)) {
        emitStore(store, strip);
      } else if (isa<IndexOp>(op)) {
        result = code.add(code.splat(rowBases[op], strip.lanes), laneOffsets(op, strip));
      } else if (auto matrix = dyn_cast<ProductOp>(op)) {
        result = code.load(code.address(rowBases[op], matrix.getType(), strip.column),
                           matrix.getType(), strip.lanes, strip.mask);
      } else if (auto reduction = cast<AccumulateOp>(op); reduction.getExtent() == Extent::Column) {
        Value values = vectorOf(reduction.getValue(), strip);
        Type element = typeOf(op);
        if (Value block = blockOf(reduction, strip.column))
          code.store(block, element,
                     code.apply(MapKind::Add, element, element,
                                {code.load(block, element, strip.lanes), values}));
        else
          addToColumns(reduction, strip.column, values);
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
  Value firstOfBand;
  Value batchRows;
  /// Counted from the tile's first.
  Value lastRow;
  DenseMap<Operation *, Value> rowSums;
  /// Of the current row.
  Value rowInBatch;
  DenseMap<Operation *, Value> rowBases;
};

} // namespace

void lowerLongRows(const Lowering &lowering) { LongRows(lowering).emit(); }

} // namespace oblea::cpu
