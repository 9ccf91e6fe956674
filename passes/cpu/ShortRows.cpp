// Vectors run across the rows, whose length C is known. A step takes as many rows as a vector has
// lanes. A value that a row shares is then one vector, and any other is C vectors that hold the
// step's points in row-major order, so that contiguous memory is read and written as it lies.
#include "passes/cpu/Gathers.h"
#include "passes/cpu/StagedRows.h"

namespace oblea::cpu {
namespace {

using namespace ir;

class ShortRows : StagedRows {
public:
  explicit ShortRows(const Lowering &lowering)
      : StagedRows(lowering), columns(items.columns),
        rowLanes(std::min<int64_t>(lanes, llvm::bit_ceil<uint64_t>(columns))),
        rowVectors(rt::divideUp(columns, lanes)) {}

  void emit() {
    emitScalars(stages.invariant);
    // The totals, and then each column reduction's vectors.
    Values sums;
    for (AccumulateOp op : stages.totals)
      sums.push_back(Accumulator(code, op).identity(rowLanes));
    ArrayRef<AccumulateOp> carried = items.folds ? ArrayRef<AccumulateOp>() : stages.columns;
    for (AccumulateOp op : carried)
      sums.append(rowVectors, Accumulator(code, op).identity(rowLanes));
    sums = forEachPeriod(
        sums, [&](Value count, const Values &sofar) { return emitPeriod(count, sofar); });
    storeTotals(sums);
    for (auto [number, op] : llvm::enumerate(carried)) {
      Type wide = Accumulator::wideTypeOf(op);
      for (auto [vector, sum] : llvm::enumerate(columnSums(sums, number)))
        code.store(slotRow(columnTotals, number, wide, firstLaneOf(vector)), wide, sum);
    }
  }

private:
  Value firstLaneOf(size_t vector) { return code.integer(static_cast<int64_t>(vector) * lanes); }

  llvm::MutableArrayRef<Value> columnSums(Values &sums, size_t number) const {
    return llvm::MutableArrayRef(sums).slice(stages.totals.size() + number * rowVectors,
                                             rowVectors);
  }

  bool fillsVectors() const { return columns % lanes == 0; }

  /// How many vectors hold the op's values in a step.
  int64_t vectorsOf(Operation *op) const {
    return stages.levelOf(op) == KernelStages::PerPoint ? columns : 1;
  }

  Values emitPeriod(Value count, Values sums) {
    if (period == lanes)
      sums = emitStep(code.integer(0), count, sums);
    else
      sums = code.loop(code.integer(0), count, lanes, sums,
                       [&](Value row, const Values &now) { return emitStep(row, count, now); });
    for (auto [op, buffer] : folded)
      fold(cast<AccumulateOp>(op), buffer, count);
    return sums;
  }

  /// From this row of the period on.
  Values emitStep(Value row, Value count, Values sums) {
    firstRow = row;
    rows = code.min(code.sub(count, row), code.integer(lanes));
    for (auto [number, pass] : llvm::enumerate(stages.passes)) {
      emitOps(stages.perRow[number], 1);
      emitOps(pass.ops, columns);
      for (Operation *op : pass.ops)
        if (auto reduction = dyn_cast<AccumulateOp>(op))
          reduce(reduction, sums);
    }
    emitOps(stages.perRow.back(), 1);
    return sums;
  }

  /// Where the access has the step's elements.
  Value placeOf(Operation *access) {
    return code.address(staged.at(access), stagedType(access),
                        code.mul(firstRow, code.integer(vectorsOf(access))));
  }

  /// Vector by vector, which keeps few values alive. What an earlier pass computed is kept.
  void emitOps(ArrayRef<Operation *> all, int64_t vectors) {
    auto ops = llvm::filter_to_vector(
        all, [&](Operation *op) { return !values.contains(op) && !isa<AccumulateOp>(op); });
    for (int64_t vector = 0; vector < vectors; ++vector) {
      for (Operation *op : ops) {
        Value result = emitVector(op, vector, vectors);
        values[op].push_back(result);
      }
      if (fillsVectors() && (vector + 1) % rowVectors == 0)
        chainRow(all, vector + 1 - rowVectors);
    }
  }

  /// A row of whole vectors is reduced to one of them as soon as it is there.
  void chainRow(ArrayRef<Operation *> ops, int64_t first) {
    for (Operation *op : ops)
      if (auto reduction = dyn_cast<AccumulateOp>(op);
          reduction && reduction.getExtent() == Extent::Row)
        rowChains[op].push_back(Accumulator(code, reduction)
                                    .chain(vectorsFrom(reduction.getValue(), first, rowVectors)));
  }

  Values vectorsFrom(Value value, int64_t first, int64_t count) {
    return Values(llvm::map_range(llvm::seq(first, first + count), [&](int64_t vector) {
      return vectorOf(value, vector, columns);
    }));
  }

  /// For each lane of one of `vectors`, its row in the step.
  Shape rowsOf(int64_t vector, int64_t vectors) const {
    return Shape(llvm::map_range(llvm::seq(vector * lanes, (vector + 1) * lanes),
                                 [&](int64_t point) { return point / vectors; }));
  }

  Value vectorOf(Value value, int64_t vector, int64_t vectors) {
    Operation *op = value.getDefiningOp();
    auto known = values.find(op);
    if (known == values.end())
      return code.splat(scalars.lookup(op), lanes);
    if (vectorsOf(op) == vectors)
      return known->second[vector];
    Value perRow = known->second.front();
    return code.shuffle(perRow, perRow, rowsOf(vector, vectors));
  }

  Value emitVector(Operation *op, int64_t vector, int64_t vectors) {
    if (isElementwise(op))
      return emitElementwise(op, [&](Value input) { return vectorOf(input, vector, vectors); });
    Type element = stagedType(op);
    // Reading one row again and again lets it stay in registers.
    bool repeats = fillsVectors() && llvm::none_of(stridesOf(op).drop_front(items.axis).drop_back(),
                                                   [](int64_t stride) { return stride != 0; });
    Value pointer =
        code.address(placeOf(op), element, firstLaneOf(repeats ? vector % rowVectors : vector));
    if (isa<IndexOp>(op))
      return code.add(code.splat(rowStart(op), lanes), code.load(pointer, element, lanes));
    if (auto load = dyn_cast<LoadOp>(op))
      return isStaged(load) ? code.load(pointer, element, lanes)
                            : loadNow(load, pointer, vector, vectors);
    code.store(pointer, element, vectorOf(op->getOperand(0), vector, vectors));
    return {};
  }

  bool isStaged(LoadOp load) const {
    return !llvm::is_contained({Items::Access::Guarded, Items::Access::Computed},
                               items.accesses.lookup(load));
  }

  /// `place` has the elements of a `Guarded` load, or the offsets of a `Computed` one.
  Value loadNow(LoadOp load, Value place, int64_t vector, int64_t vectors) {
    Type element = load.getType();
    Value points = code.mul(rows, code.integer(vectors));
    Value mask = code.mask(code.sub(points, firstLaneOf(vector)), lanes);
    if (load.getGuard())
      mask = code.both(mask, vectorOf(load.getGuard(), vector, vectors));
    if (items.accesses.lookup(load) == Items::Access::Guarded)
      return loadGuarded(code, place, element, mask);
    Value indices = code.load(place, code.builder.getI64Type(), lanes);
    if (Value shift = load.getShift(); shift && values.contains(shift.getDefiningOp()))
      indices = code.add(indices, vectorOf(shift, vector, vectors));
    Value base = rowPointer(load);
    return code.choose(
        code.anyLane(code.negate(mask)),
        [&] {
          return Values{code.load(code.address(base, element, indices), element, lanes, mask)};
        },
        [&] { return Values{loadIndexed(code, base, element, indices, Value())}; })[0];
  }

  /// From vectors in row-major order to one vector per column.
  Values byColumn(ArrayRef<Value> flat) {
    int64_t count = std::ssize(flat);
    Values result;
    if (count % 2 == 0) {
      // The even and the odd points each form rows of half the length.
      std::array<Values, 2> halves;
      for (int64_t parity : {0, 1}) {
        Shape picks(
            llvm::map_range(llvm::seq(lanes), [&](int64_t lane) { return 2 * lane + parity; }));
        for (int64_t i = 0; i < count; i += 2)
          halves[parity].push_back(code.shuffle(flat[i], flat[i + 1], picks));
        halves[parity] = byColumn(halves[parity]);
      }
      for (auto [even, odd] : llvm::zip(halves[0], halves[1]))
        result.append({even, odd});
      return result;
    }
    // With an odd length, no two points of a column share a lane: blend them, then sort the lanes.
    for (int64_t column = 0; column < count; ++column) {
      Value blended = flat.front();
      Shape order;
      for (int64_t row = 0; row < lanes; ++row)
        order.push_back((row * count + column) % lanes);
      for (int64_t vector = 1; vector < count; ++vector) {
        Shape picks = llvm::to_vector<6>(llvm::seq(lanes));
        for (int64_t lane = 0; lane < lanes; ++lane)
          picks[lane] += (vector * lanes + lane) % count == column ? lanes : 0;
        blended = code.shuffle(blended, flat[vector], picks);
      }
      result.push_back(code.shuffle(blended, blended, order));
    }
    return result;
  }

  Value combineColumns(Accumulator &accumulator, ArrayRef<Value> flat) {
    SmallVector<Values> byLane(std::min(lanes, columns));
    for (auto [column, value] : llvm::enumerate(byColumn(flat)))
      byLane[column % lanes].push_back(value);
    return accumulator.combineChains(
        llvm::map_to_vector(byLane, [&](const Values &own) { return accumulator.chain(own); }));
  }

  /// Where a value still lies in memory after its pass, if whole vectors of its rows can be read
  /// there.
  Value lastingPlaceOf(Value value) {
    Operation *op = value.getDefiningOp();
    bool mayBeOverwritten = llvm::any_of(kernel.getOps<StoreOp>(), [&](StoreOp store) {
      return stages.levelOf(store) == KernelStages::PerPoint &&
             !store.getValue().getDefiningOp<AccumulateOp>();
    });
    return isa<LoadOp>(op) && vectorsOf(op) == columns && isStaged(cast<LoadOp>(op)) &&
                   columns % rowLanes == 0 && !mayBeOverwritten
               ? placeOf(op)
               : Value();
  }

  void reduce(AccumulateOp op, Values &sums) {
    Accumulator accumulator(code, op);
    Values flat = vectorsFrom(op.getValue(), 0, columns);
    if (op.getExtent() == Extent::Row) {
      Value totals = fillsVectors() ? accumulator.combineRows(rowChains[op])
                                    : combineColumns(accumulator, flat);
      values[op] = {accumulator.finish(totals, code.integer(columns))};
      return;
    }
    Type element = op.getType();
    if (items.folds) {
      Value start = code.address(folded[op] = code.stackBuffer(element, period * columns), element,
                                 code.mul(firstRow, code.integer(columns)));
      for (auto [vector, value] : llvm::enumerate(flat))
        code.store(code.address(start, element, firstLaneOf(vector)), element, value);
      return;
    }
    // The other reductions take their rows in order. Lanes past a row's end hold the next row.
    Value buffer = lastingPlaceOf(op.getValue());
    if (!buffer) {
      buffer = code.stackBuffer(element, (columns + 1) * lanes);
      flat.push_back(flat.back());
      for (auto [vector, value] : llvm::enumerate(flat))
        code.store(code.address(buffer, element, firstLaneOf(vector)), element, value);
    }
    bool isTotal = op.getExtent() == Extent::Total;
    llvm::MutableArrayRef<Value> own =
        isTotal ? llvm::MutableArrayRef(sums[llvm::find(stages.totals, op) - stages.totals.begin()])
                : columnSums(sums, llvm::find(stages.columns, op) - stages.columns.begin());
    Values after = code.loop(code.integer(0), rows, 1, own, [&](Value row, Values now) {
      Value start = code.address(buffer, element, code.mul(row, code.integer(columns)));
      Values block = isTotal ? accumulator.beginBlock(now[0]) : Values();
      for (int64_t vector = 0; vector < rowVectors; ++vector) {
        Value next =
            code.load(code.address(start, element, firstLaneOf(vector)), element, rowLanes);
        if (isTotal)
          accumulator.add(block, next, code.mask(code.integer(columns - vector * lanes), rowLanes));
        else
          now[vector] = accumulator.combine(now[vector], accumulator.widen(next));
      }
      return isTotal ? Values{accumulator.endBlock(now[0], block)} : now;
    });
    llvm::copy(after, own.begin());
  }

  /// Reduces each item's rows in order. The period has an item for each lane, and `count` rows.
  void fold(AccumulateOp op, Value buffer, Value count) {
    Accumulator accumulator(code, op);
    Type element = op.getType();
    Shape offsets;
    for (int64_t first = 0; first < columns * lanes; first += lanes)
      for (int64_t row = 0; row < items.rows(); ++row)
        for (int64_t result = first; result < first + lanes; ++result)
          offsets.push_back((result / columns * items.rows() + row) * columns + result % columns);
    Values totals(columns, accumulator.identity(lanes));
    loadPicked(code, buffer, element, offsets, lanes, [&](int64_t first, Value vector) {
      Value &total = totals[first / lanes / items.rows()];
      total = accumulator.combine(total, accumulator.widen(vector));
    });
    Value perItem = code.integer(items.rows());
    for (Value &total : totals)
      total = accumulator.finish(total, perItem);
    Value results = code.mul(code.divide(count, perItem).first, code.integer(columns));
    Value target = rowPointer(*op->user_begin());
    auto store = [&](bool isMasked) {
      for (auto [vector, total] : llvm::enumerate(totals))
        code.store(code.address(target, element, firstLaneOf(vector)), element, total,
                   isMasked ? code.mask(code.sub(results, firstLaneOf(vector)), lanes) : Value());
    };
    code.branch(
        code.equal(count, code.integer(period)), [&] { store(false); }, [&] { store(true); });
  }

  int64_t columns;
  /// One row as vectors, for the reductions that run down the rows.
  int64_t rowLanes;
  int64_t rowVectors;
  /// For each reduction of items, the period's values.
  llvm::MapVector<Operation *, Value> folded;
  /// Of the current step: its first row in the period, its number of rows, and each op's value.
  Value firstRow;
  Value rows;
  DenseMap<Operation *, Values> values;
  DenseMap<Operation *, Values> rowChains;
};

} // namespace

void lowerShortRows(const Lowering &lowering) { ShortRows(lowering).emit(); }

} // namespace oblea::cpu
