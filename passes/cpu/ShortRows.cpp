// Vectors run across the rows, whose length C is known. A step takes as many rows as a vector has
// lanes. A value that a row shares is then one vector, and any other is C vectors that hold the
// step's points in row-major order, so that contiguous memory is read and written as it lies.
// Everything else, and the last step of a run, goes through a buffer on the stack.
#include "passes/cpu/KernelFunction.h"

namespace oblea::cpu {
namespace {

using namespace ir;

class ShortRows : KernelFunction {
public:
  explicit ShortRows(const Lowering &lowering)
      : KernelFunction(lowering, ".tile"), columns(traversal.shortRow),
        rowLanes(std::min<int64_t>(lanes, llvm::bit_ceil<uint64_t>(columns))),
        rowVectors(rt::divideUp(columns, lanes)) {}

  void emit() {
    emitScalars(stages.invariant);
    // The totals, and then each column reduction's vectors.
    Values sums;
    for (AccumulateOp op : stages.totals)
      sums.push_back(Accumulator(code, op).identity(rowLanes));
    for (AccumulateOp op : stages.columns)
      sums.append(rowVectors, Accumulator(code, op).identity(rowLanes));
    sums = forEachRun(sums, [&](Value begin, Value end, const Values &sofar) {
      return emitRun(begin, end, sofar);
    });
    storeTotals(sums);
    for (auto [number, op] : llvm::enumerate(stages.columns)) {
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

  Value strideOf(Operation *access, int64_t axis) {
    Value stride = layouts[access][axis + 1];
    return stride ? stride : code.integer(0);
  }

  Value newBuffer(Operation *access) {
    return code.stackBuffer(elementOfAccess(access), vectorsOf(access) * lanes);
  }

  /// Whether the step's elements of the access lie in memory as they do in its vectors.
  Value isDense(Operation *access) {
    int64_t length = vectorsOf(access);
    Value dense = code.both(code.equal(rows, code.integer(lanes)),
                            code.equal(strideOf(access, rank - 2), code.integer(length)));
    return length == 1 ? dense
                       : code.both(dense, code.equal(strideOf(access, rank - 1), code.integer(1)));
  }

  /// Copies row by row, for a load into the buffer and for a store out of it. A load
  /// repeats the last row, so that every lane computes with values that really occur.
  void copy(Operation *access, Value buffer) {
    bool stores = isa<StoreOp>(access);
    Type element = elementOfAccess(access);
    Value length = code.integer(vectorsOf(access));
    Value start = rowPointer(access);
    Value one = code.integer(1);
    int64_t width = fillsVectors() && stridesOf(access).back() == 1 ? lanes : 0;
    code.repeat(code.integer(0), stores ? rows : code.integer(lanes), one, [&](Value row) {
      Value first = code.mul(code.min(row, code.sub(rows, one)), strideOf(access, rank - 2));
      code.repeat(code.integer(0), length, width ? code.integer(width) : one, [&](Value column) {
        Value outside = code.address(start, element,
                                     code.add(first, code.mul(column, strideOf(access, rank - 1))));
        Value inside = code.address(buffer, element, code.add(code.mul(row, length), column));
        code.store(stores ? outside : inside, element,
                   code.load(stores ? inside : outside, element, width));
      });
    });
  }

  Values emitRun(Value begin, Value end, const Values &sums) {
    // What is the same in every row is fetched once.
    goToRow(begin);
    rows = code.integer(1);
    for (LoadOp load : kernel.getOps<LoadOp>())
      if (stages.levelOf(load) != KernelStages::Once && !layouts[load][rank - 1])
        copy(load, places[load] = newBuffer(load));
    return code.loop(begin, end, lanes, sums, [&](Value row, Values now) {
      goToRow(row);
      rows = code.min(code.sub(end, row), code.integer(lanes));
      for (auto [number, pass] : llvm::enumerate(stages.passes)) {
        emitOps(stages.perRow[number], 1);
        emitOps(pass.ops, columns);
        for (Operation *op : pass.ops)
          if (auto reduction = dyn_cast<AccumulateOp>(op))
            reduce(reduction, now);
      }
      emitOps(stages.perRow.back(), 1);
      return now;
    });
  }

  /// Vector by vector, which keeps few values alive. What an earlier pass computed is kept.
  void emitOps(ArrayRef<Operation *> all, int64_t vectors) {
    auto ops = llvm::filter_to_vector(
        all, [&](Operation *op) { return !values.contains(op) && !isa<AccumulateOp>(op); });
    SmallVector<std::tuple<Operation *, Value, Value>> scattered;
    for (Operation *op : ops) {
      if (!isa<LoadOp, StoreOp>(op) || places.contains(op))
        continue;
      Value buffer = newBuffer(op);
      Value dense = isDense(op);
      places[op] = code.select(dense, rowPointer(op), buffer);
      if (isa<StoreOp>(op)) {
        scattered.emplace_back(op, buffer, code.negate(dense));
        continue;
      }
      code.branch(code.negate(dense), [&] { copy(op, buffer); });
      int64_t bytes = vectors * lanes * rt::byteSize(toDType(elementOfAccess(op)));

      for (int64_t byte = 0; byte < bytes; byte += 64)
        code.prefetch(code.byteAddress(places[op], code.integer(prefetchBytes + byte)));
    }
    for (int64_t vector = 0; vector < vectors; ++vector) {
      for (Operation *op : ops) {
        Value result = emitVector(op, vector, vectors);
        values[op].push_back(result);
      }
      if (fillsVectors() && (vector + 1) % rowVectors == 0)
        chainRow(all, vector + 1 - rowVectors);
    }
    for (auto [op, buffer, needed] : scattered)
      code.branch(needed, [&] { copy(op, buffer); });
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

  /// For each lane of one of `vectors`, its row in the step and its column.
  std::pair<Shape, Shape> pointsOf(int64_t vector, int64_t vectors) const {
    std::pair<Shape, Shape> points;
    for (int64_t point = vector * lanes; point < (vector + 1) * lanes; ++point) {
      points.first.push_back(point / vectors);
      points.second.push_back(point % vectors);
    }
    return points;
  }

  Value vectorOf(Value value, int64_t vector, int64_t vectors) {
    Operation *op = value.getDefiningOp();
    auto known = values.find(op);
    if (known == values.end())
      return code.splat(scalars.lookup(op), lanes);
    if (vectorsOf(op) == vectors)
      return known->second[vector];
    Value perRow = known->second.front();
    return code.shuffle(perRow, perRow, pointsOf(vector, vectors).first);
  }

  Value emitVector(Operation *op, int64_t vector, int64_t vectors) {
    if (isElementwise(op))
      return emitElementwise(op, [&](Value input) { return vectorOf(input, vector, vectors); });
    if (isa<IndexOp>(op)) {
      auto [row, column] = pointsOf(vector, vectors);
      auto along = [&](ArrayRef<int64_t> steps, int64_t axis) {
        return code.mul(code.integers(steps), code.splat(strideOf(op, axis), lanes));
      };
      return code.add(code.splat(rowStart(op), lanes),
                      code.add(along(row, rank - 2), along(column, rank - 1)));
    }
    Type element = elementOfAccess(op);
    // Reading one row again and again lets it stay in registers.
    bool repeats = fillsVectors() && !layouts[op][rank - 1];
    Value pointer =
        code.address(places[op], element, firstLaneOf(repeats ? vector % rowVectors : vector));
    if (isa<LoadOp>(op))
      return code.load(pointer, element, lanes);
    code.store(pointer, element, vectorOf(op->getOperand(0), vector, vectors));
    return {};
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
    return isa<LoadOp>(op) && vectorsOf(op) == columns && columns % rowLanes == 0 &&
                   !mayBeOverwritten
               ? places.lookup(op)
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
    // The other reductions take their rows in order. Lanes past a row's end hold the next row.
    Type element = op.getType();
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

  int64_t columns;
  /// One row as vectors, for the reductions that run down the rows.
  int64_t rowLanes;
  int64_t rowVectors;
  /// Of the current step: its number of rows, where each access's vectors are, and each op's value.
  Value rows;
  DenseMap<Operation *, Value> places;
  DenseMap<Operation *, Values> values;
  DenseMap<Operation *, Values> rowChains;
};

} // namespace

void lowerShortRows(const Lowering &lowering) { ShortRows(lowering).emit(); }

} // namespace oblea::cpu
