// Vectors run along the columns. Each pass over a row is a loop over several vectors at a time,
// then a masked loop over what is left. Values that a row shares stay scalars.
#include "passes/cpu/LowerKernel.h"

#include "passes/cpu/TileBuilder.h"
#include "passes/loops/Accumulator.h"
#include "passes/plan/KernelStages.h"
#include "runtime/Plan.h"

namespace oblea {
namespace {

using namespace ir;
using rt::Tile;

/// One of a kernel's functions.
class KernelFunction {
public:
  KernelFunction(KernelOp kernel, const KernelStages &stages, const KernelSignature &signature,
                 mlir::ModuleOp module, const Twine &name, const CpuTarget &target)
      : code(module, name, target), kernel(kernel), stages(stages), signature(signature),
        lanes(target.lanes), rank(std::ssize(kernel.getExtents())),
        groups(static_cast<int64_t>(kernel.getGroups())) {
    // Fetched up front, since LLVM cannot know that the stores leave them alone.
    for (size_t i = 0; i < kernel.getNumOperands() + kernel.getNumResults(); ++i)
      buffers.push_back(code.buffer(static_cast<int64_t>(i)));
    for (int64_t axis = 0; axis < rank; ++axis)
      extents.push_back(code.parameter(axis));
    for (Operation &op : *kernel.getBody())
      for (int64_t i = 0; !stridesOf(&op).empty() && i <= rank; ++i)
        layouts[&op].push_back(i > 0 && stridesOf(&op)[i - 1] == 0
                                   ? Value()
                                   : code.parameter(signature.first.lookup(&op) + i));
    pitch = code.tileInteger(offsetof(Tile, pitch));
    columnBegin = code.tileInteger(offsetof(Tile, columnBegin));
    columnEnd = code.tileInteger(offsetof(Tile, columnEnd));
  }

  void emitTile() {
    emitScalars(stages.invariant);
    scratch = code.tilePointer(offsetof(Tile, scratch));
    columnTotals = code.tilePointer(offsetof(Tile, columnTotals));
    streaming = code.equal(code.tileInteger(offsetof(Tile, streaming)), code.integer(1));
    rowBegin = code.tileInteger(offsetof(Tile, rowBegin));
    coordinates.resize(rank - 1);
    unravel(code.tileInteger(offsetof(Tile, group)), 0, groups);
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
    if (rank == 1)
      totals = emitRow(rowBegin, totals);
    else
      totals = code.loop(rowBegin, code.tileInteger(offsetof(Tile, rowEnd)), 1, totals,
                         [&](Value row, const Values &sofar) { return emitRow(row, sofar); });
    for (auto [number, op] : llvm::enumerate(stages.totals)) {
      Accumulator accumulator(code, op);
      code.store(totalAt(code.integer(0), number), accumulator.wideType(),
                 accumulator.combineLanes(totals[number]));
    }
    if (streams)
      code.branch(streaming, [&] { code.fence(); });
  }

  /// Combines the tiles' totals in order, and computes the scalar results.
  void emitTotals() {
    Values totals;
    for (AccumulateOp op : stages.totals)
      totals.push_back(Accumulator(code, op).identity(0));
    if (!totals.empty())
      totals = code.loop(code.integer(0), code.tileInteger(offsetof(Tile, count)), 1, totals,
                         [&](Value tile, Values sofar) {
                           for (auto [number, op] : llvm::enumerate(stages.totals)) {
                             Accumulator accumulator(code, op);
                             sofar[number] = accumulator.combine(
                                 sofar[number],
                                 code.load(totalAt(tile, number), accumulator.wideType()));
                           }
                           return sofar;
                         });
    for (auto [op, total] : llvm::zip(stages.totals, totals))
      scalars[op] = Accumulator(code, op).finish(total, product(0, rank));
    emitScalars(stages.finish);
  }

  /// Combines the row tiles' partial columns in order.
  void emitColumns() {
    columnTotals = code.tilePointer(offsetof(Tile, columnTotals));
    Value count = code.tileInteger(offsetof(Tile, count));
    Value first = code.mul(code.tileInteger(offsetof(Tile, group)), extents.back());
    Value tilePitch = code.mul(pitch, code.integer(std::ssize(stages.columns)));
    for (auto [number, op] : llvm::enumerate(stages.columns)) {
      Accumulator accumulator(code, op);
      Type wide = accumulator.wideType();
      auto partial = [&](Value tile, Value column) {
        return slotRow(
            code.address(columnTotals, code.builder.getI64Type(), code.mul(tile, tilePitch)),
            number, wide, column);
      };
      // Tile by tile into the first one's row, which reads memory in order.
      code.loop(code.integer(1), count, 1, {}, [&](Value tile, const Values &) {
        return code.loop(columnBegin, columnEnd, lanes, {}, [&](Value column, const Values &) {
          Value sum = slotRow(columnTotals, number, wide, column);
          code.store(sum, wide,
                     accumulator.combine(code.load(sum, wide, lanes),
                                         code.load(partial(tile, column), wide, lanes)));
          return Values();
        });
      });
      auto store = cast<StoreOp>(*op->user_begin());
      Type element = store.getValue().getType();
      Value rows = product(groups, rank - 1);
      code.loop(columnBegin, columnEnd, lanes, {}, [&](Value column, const Values &) {
        Value result = accumulator.finish(
            code.load(slotRow(columnTotals, number, wide, column), wide, lanes), rows);
        code.store(code.address(outputOf(store), element, code.add(first, column)), element, result,
                   code.mask(code.sub(columnEnd, column), lanes));
        return Values();
      });
    }
  }

private:
  /// Consecutive columns of the current row.
  struct Strip {
    Value column;
    int64_t lanes;
    Value mask;
    DenseMap<Operation *, Value> values = DenseMap<Operation *, Value>();
  };

  Value outputOf(StoreOp store) { return buffers[kernel.getNumOperands() + store.getOutput()]; }

  Value product(int64_t firstAxis, int64_t endAxis) {
    return code.product(ArrayRef(extents).slice(firstAxis, endAxis - firstAxis));
  }

  void unravel(Value position, int64_t firstAxis, int64_t endAxis) {
    llvm::copy(code.unravel(position, ArrayRef(extents).slice(firstAxis, endAxis - firstAxis)),
               coordinates.begin() + firstAxis);
  }

  Value totalAt(Value tile, size_t number) {
    Value slot = code.add(code.mul(tile, code.integer(std::ssize(stages.totals))),
                          code.integer(static_cast<int64_t>(number)));
    return code.address(code.tilePointer(offsetof(Tile, totals)), code.builder.getI64Type(), slot);
  }

  /// An element of one of the padded rows at `rows`, which have room for any type.
  Value slotRow(Value rows, size_t number, Type element, Value column) {
    Value row = code.address(rows, code.builder.getI64Type(),
                             code.mul(code.integer(static_cast<int64_t>(number)), pitch));
    return code.address(row, element, column);
  }

  /// An access's index at the start of the current row.
  Value rowStart(Operation *access) {
    const Values &layout = layouts[access];
    Value index = layout[0];
    for (int64_t axis = 0; axis + 1 < rank; ++axis)
      if (layout[axis + 1])
        index = code.add(index, code.mul(coordinates[axis], layout[axis + 1]));
    auto load = dyn_cast<LoadOp>(access);
    Value shift =
        load && load.getShift() ? scalars.lookup(load.getShift().getDefiningOp()) : Value();
    return shift ? code.add(index, shift) : index;
  }

  Value rowPointer(Operation *access) {
    if (auto store = dyn_cast<StoreOp>(access))
      return code.address(outputOf(store), store.getValue().getType(), rowStart(access));
    auto load = cast<LoadOp>(access);
    return code.address(buffers[load.getInput()], load.getType(), rowStart(access));
  }

  Value emitMap(MapOp op, llvm::function_ref<Value(Value)> valueOf) {
    return code.apply(op.getKind(), op.getInputs().back().getType(), op.getType(),
                      llvm::map_to_vector(op.getInputs(), valueOf));
  }

  void emitScalars(ArrayRef<Operation *> ops) {
    auto valueOf = [&](Value value) {
      return value ? scalars.lookup(value.getDefiningOp()) : Value();
    };
    for (Operation *op : ops) {
      Value result;
      if (auto constant = dyn_cast<ConstantOp>(op))
        result = signature.first.contains(op)
                     ? code.parameter(signature.first.lookup(op), constant.getType())
                     : code.number(cast<mlir::TypedAttr>(constant.getValueAttr()));
      else if (auto map = dyn_cast<MapOp>(op))
        result = emitMap(map, valueOf);
      else if (auto load = dyn_cast<LoadOp>(op))
        result = code.load(rowPointer(op), load.getType(), 0, valueOf(load.getGuard()));
      else if (auto store = dyn_cast<StoreOp>(op))
        code.store(rowPointer(op), store.getValue().getType(), valueOf(store.getValue()));
      else
        result = rowStart(op);
      scalars[op] = result;
    }
  }

  Values emitRow(Value row, Values totals) {
    unravel(row, groups, rank - 1);
    if (stages.product)
      rowBases[stages.product] =
          code.address(scratch, stages.product.getType(),
                       code.sub(code.mul(code.sub(row, rowBegin), pitch), columnBegin));
    for (auto [number, pass] : llvm::enumerate(stages.passes)) {
      emitScalars(stages.perRow[number]);
      emitPass(pass, totals);
    }
    emitScalars(stages.perRow.back());
    return totals;
  }

  /// Wide vectors give the processor independent work while it waits on long chains.
  int64_t unrollFor(const KernelStages::Pass &pass) const {
    auto isWide = [](Operation *op) {
      return op->getNumResults() && op->getResult(0).getType().getIntOrFloatBitWidth() == 64;
    };
    bool gathers = llvm::any_of(pass.ops, [](Operation *op) {
      return isa<LoadOp>(op) && (stridesOf(op).back() != 1 || op->getNumOperands() > 1);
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
      if (!stridesOf(op).empty())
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
    if (scattered || op.getStrides().back() != 1)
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

  TileBuilder code;
  KernelOp kernel;
  const KernelStages &stages;
  const KernelSignature &signature;
  int64_t lanes;
  int64_t rank;
  int64_t groups;

  Values buffers;
  Values extents;
  /// For each access, its offset and its strides; null for a stride of 0.
  DenseMap<Operation *, Values> layouts;
  Value pitch;
  Value rowBegin;
  Value columnBegin;
  Value columnEnd;
  Value scratch;
  Value columnTotals;
  Value streaming;
  bool streams = false;

  /// Of the current row.
  Values coordinates;
  DenseMap<Operation *, Value> scalars;
  DenseMap<Operation *, Value> rowBases;
};

} // namespace

void lowerKernel(KernelOp kernel, mlir::ModuleOp module, StringRef name, const CpuTarget &target) {
  KernelStages stages(kernel);
  KernelSignature signature(kernel);
  auto function = [&](StringRef suffix) {
    return KernelFunction(kernel, stages, signature, module, name + suffix, target);
  };
  if (!stages.passes.empty() || !stages.perRow.front().empty())
    function(".tile").emitTile();
  if (!stages.columns.empty())
    function(".columns").emitColumns();
  if (!stages.finish.empty())
    function(".totals").emitTotals();
}

} // namespace oblea
