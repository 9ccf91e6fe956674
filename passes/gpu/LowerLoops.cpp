// Elementwise kernels, reductions and row kernels, laid over threads as `Mapping.h` describes.
//
// A thread adds its strips in order: a float32 strip pairwise, and then into a float64. Threads are
// combined by halving within a warp, warps and teams in order, and tiles by a second launch.
#include "passes/gpu/KernelBody.h"
#include "passes/gpu/Lower.h"
#include "passes/loops/Accumulator.h"

namespace oblea::gpu {
namespace {

using namespace ir;

/// Gives each of `team` neighbouring threads what they hold together. Every thread of the block
/// must get here.
Value combineTeam(ThreadBuilder &code, Accumulator &accumulator, Value value, Value team) {
  for (int64_t distance = 1; distance < threadsPerWarp; distance *= 2)
    value = code.select(code.less(code.integer(distance), team),
                        accumulator.combine(value, code.exchange(value, distance)), value);
  auto acrossWarps = [&] {
    Type wide = accumulator.wideType();
    Value slots = code.sharedMemory("warps", threadsPerBlock / threadsPerWarp * 8);
    auto [warp, lane] = code.divide(code.thread(), code.integer(threadsPerWarp));
    code.barrier();
    code.branch(code.equal(lane, code.integer(0)),
                [&] { code.store(code.address(slots, wide, warp), wide, value); });
    code.barrier();
    Value warps = code.divide(team, code.integer(threadsPerWarp)).first;
    Value first = code.address(slots, wide, code.both(warp, code.sub(code.integer(0), warps)));
    return code.loop(code.integer(1), warps, 1, code.load(first, wide), [&](Value i, Values sofar) {
      return Values{accumulator.combine(sofar[0], code.load(code.address(first, wide, i), wide))};
    });
  };
  return code.choose(code.less(code.integer(threadsPerWarp), team), acrossWarps,
                     [&] { return Values{value}; })[0];
}

/// Partial results have a slot each: `count` for the first reduction, then the next one's.
Value slotAt(ThreadBuilder &code, Value slots, size_t reduction, Value count, Value index) {
  Value start = code.mul(code.integer(static_cast<int64_t>(reduction)), count);
  return code.address(slots, code.builder.getI64Type(), code.add(start, index));
}

class TileLoop {
public:
  TileLoop(KernelOp kernel, const KernelStages &stages, const Variant &variant, Operation *module)
      : code(module, "tiles"), body(code, kernel, stages, variant), stages(stages),
        keptRows(stages), team(code.nextInteger()), rowsPerTile(code.nextInteger()),
        columnsPerTile(code.nextInteger()), pitch(code.nextInteger()), kept(code.nextPointer()),
        columnPartials(code.nextPointer()), totalPartials(code.nextPointer()) {
    if (!variant.onChip)
      kept =
          code.byteAddress(kept, code.product({code.block(), pitch, code.integer(keptRows.bytes)}));
    else if (keptRows.bytes)
      kept = code.sharedMemory("kept", 0);
  }

  void emit() {
    body.emitScalars(stages.invariant);
    // The team's size is a power of two, so this needs no division.
    Value shift = code.trailingZeros(team);
    teams = code.shiftRight(code.integer(threadsPerBlock), shift);
    ownTeam = code.shiftRight(code.thread(), shift);
    member = code.both(code.thread(), code.sub(team, code.integer(1)));
    Value rows = body.span(body.groups, body.rank - 1);
    Values counts = {code.divideUp(body.extents.back(), columnsPerTile)};
    if (body.rank > 1)
      counts.insert(counts.begin(), code.divideUp(rows, rowsPerTile));
    if (body.groups > 0)
      counts.insert(counts.begin(), body.span(0, body.groups));
    Value tiles = code.product(counts);
    code.forEachBlock(tiles, [&](Value tile) {
      Values at = code.unravel(tile, counts);
      body.enter(at.front(), 0, body.groups);
      Value rowBegin = body.rank > 1 ? code.mul(at[at.size() - 2], rowsPerTile) : code.integer(0);
      columnBegin = code.mul(at.back(), columnsPerTile);
      columnEnd = code.min(code.add(columnBegin, columnsPerTile), body.extents.back());
      clearColumns();
      Values totals = emitRows(rowBegin, code.min(code.add(rowBegin, rowsPerTile), rows));
      storeTotals(totals, tile, tiles);
      if (!stages.columns.empty())
        storeColumns(code.divide(tile, counts.back()).first,
                     code.product(ArrayRef(counts).drop_back()));
    });
  }

private:
  /// Where a team keeps a value of one of the tile's columns.
  Value keptAt(Operation *op, Type element, Value ofTeam, Value column) {
    Value row = code.byteAddress(kept, code.mul(pitch, code.integer(keptRows.before.lookup(op))));
    Value start = code.product({ofTeam, team, code.integer(body.width)});
    return code.address(row, element, code.add(start, code.sub(column, columnBegin)));
  }

  Values forEachStrip(Value end, ArrayRef<Value> carried,
                      llvm::function_ref<Values(Value, Values)> visit) {
    Value width = code.integer(body.width);
    return code.loop(code.add(columnBegin, code.mul(member, width)), end, code.mul(team, width),
                     carried, visit);
  }

  void clearColumns() {
    for (AccumulateOp op : stages.columns) {
      Accumulator accumulator(code, op);
      Type wide = accumulator.wideType();
      forEachStrip(columnEnd, {}, [&](Value column, const Values &) {
        code.storeLanes(keptAt(op, wide, ownTeam, column), wide,
                        Values(body.width, accumulator.identity(0)));
        return Values();
      });
    }
  }

  Values emitRows(Value rowBegin, Value rowEnd) {
    Values totals;
    for (AccumulateOp op : stages.totals)
      totals.push_back(Accumulator(code, op).identity(0));
    // A team without a row still goes through the barriers, on the last row and no columns.
    return code.loop(rowBegin, rowEnd, teams, totals, [&](Value first, Values sofar) {
      Value row = code.add(first, ownTeam);
      Value active = code.less(row, rowEnd);
      body.enter(code.min(row, code.sub(rowEnd, code.integer(1))), body.groups, body.rank - 1);
      Value leads = code.both(active, code.equal(code.add(member, columnBegin), code.integer(0)));
      for (auto [number, pass] : llvm::enumerate(stages.passes)) {
        body.emitScalars(stages.perRow[number], leads);
        emitPass(pass, code.select(active, columnEnd, columnBegin), sofar);
      }
      body.emitScalars(stages.perRow.back(), leads);
      return sofar;
    });
  }

  void emitPass(const KernelStages::Pass &pass, Value end, Values &totals) {
    SmallVector<AccumulateOp> reductions;
    SmallVector<AccumulateOp> columns;
    Values sums;
    auto totalOf = [&](AccumulateOp op) -> Value & {
      return totals[llvm::find(stages.totals, op) - stages.totals.begin()];
    };
    for (Operation *part : pass.ops) {
      auto op = dyn_cast<AccumulateOp>(part);
      if (!op)
        continue;
      (op.getExtent() == Extent::Column ? columns : reductions).push_back(op);
      if (op.getExtent() != Extent::Column)
        sums.push_back(op.getExtent() == Extent::Row ? Accumulator(code, op).identity(0)
                                                     : totalOf(op));
    }

    sums = forEachStrip(end, sums, [&](Value column, Values sofar) {
      Strip strip{column, columnEnd};
      auto place = [&](Operation *op) {
        return keptAt(op, op->getResult(0).getType(), ownTeam, column);
      };
      for (Operation *op : pass.recalled)
        strip.values[op] = code.loadLanes(place(op), op->getResult(0).getType(), body.width);
      body.emitStrip(pass, strip);
      for (Operation *op : pass.ops)
        if (stages.scratchRows.contains(op))
          code.storeLanes(place(op), op->getResult(0).getType(), strip.values[op]);
      for (AccumulateOp op : columns)
        addToColumns(op, strip);
      for (auto [op, sum] : llvm::zip(reductions, sofar))
        sum = addStrip(op, sum, strip);
      return sofar;
    });

    for (auto [op, sum] : llvm::zip(reductions, sums)) {
      Accumulator accumulator(code, op);
      if (op.getExtent() == Extent::Total)
        totalOf(op) = sum;
      else
        body.scalars[op] =
            accumulator.finish(combineTeam(code, accumulator, sum, team), body.extents.back());
    }
  }

  Value addStrip(AccumulateOp op, Value sum, const Strip &strip) {
    Accumulator accumulator(code, op);
    Values lanes = body.lanesOf(op.getValue(), strip);
    Type element = op.getType();
    for (int64_t lane = 1; lane < body.width; ++lane)
      lanes[lane] =
          code.select(body.isInside(strip, lane), lanes[lane], accumulator.identityOf(element, 0));
    if (accumulator.isBlocked()) {
      auto add = [&](Value a, Value b) {
        return code.apply(MapKind::Add, element, element, {a, b});
      };
      Value low = add(lanes[0], lanes[1]);
      lanes = {add(low, add(lanes[2], lanes[3]))};
    }
    for (Value value : lanes)
      sum = accumulator.combine(sum, accumulator.widen(value));
    return sum;
  }

  void addToColumns(AccumulateOp op, const Strip &strip) {
    Accumulator accumulator(code, op);
    Type wide = accumulator.wideType();
    Value place = keptAt(op, wide, ownTeam, strip.column);
    Values sums = code.loadLanes(place, wide, body.width);
    for (auto [sum, value] : llvm::zip(sums, body.lanesOf(op.getValue(), strip)))
      sum = accumulator.combine(sum, accumulator.widen(value));
    code.storeLanes(place, wide, sums);
  }

  void storeTotals(ArrayRef<Value> totals, Value tile, Value tiles) {
    for (auto [number, op] : llvm::enumerate(stages.totals)) {
      Accumulator accumulator(code, op);
      Value total = combineTeam(code, accumulator, totals[number], code.integer(threadsPerBlock));
      code.branch(code.equal(code.thread(), code.integer(0)), [&] {
        code.store(slotAt(code, totalPartials, number, tiles, tile), accumulator.wideType(), total);
      });
    }
  }

  /// `part` counts the row tiles of all groups.
  void storeColumns(Value part, Value parts) {
    Value columns = body.extents.back();
    code.barrier();
    code.repeat(code.add(columnBegin, code.thread()), columnEnd, code.integer(threadsPerBlock),
                [&](Value column) {
                  for (auto [number, op] : llvm::enumerate(stages.columns)) {
                    Accumulator accumulator(code, op);
                    Type wide = accumulator.wideType();
                    Value sum = code.loop(
                        code.integer(0), teams, 1, accumulator.identity(0),
                        [&](Value other, Values sofar) {
                          return Values{accumulator.combine(
                              sofar[0], code.load(keptAt(op, wide, other, column), wide))};
                        })[0];
                    code.store(slotAt(code, columnPartials, number, code.mul(parts, columns),
                                      code.add(code.mul(part, columns), column)),
                               wide, sum);
                  }
                });
    code.barrier();
  }

  ThreadBuilder code;
  KernelBody body;
  const KernelStages &stages;
  KeptRows keptRows;
  Value team;
  Value rowsPerTile;
  Value columnsPerTile;
  Value pitch;
  Value kept;
  Value columnPartials;
  Value totalPartials;

  Value teams;
  Value ownTeam;
  Value member;
  /// Of the current tile.
  Value columnBegin;
  Value columnEnd;
};

/// Each of a team's members takes every so-manieth of `count` partial results.
Value combinePartials(ThreadBuilder &code, Accumulator &accumulator, Value member, Value team,
                      Value count, llvm::function_ref<Value(Value)> placeOf) {
  Values own =
      code.loop(member, count, team, accumulator.identity(0), [&](Value part, Values sofar) {
        return Values{
            accumulator.combine(sofar[0], code.load(placeOf(part), accumulator.wideType()))};
      });
  return combineTeam(code, accumulator, own[0], team);
}

void emitColumns(KernelOp kernel, const KernelStages &stages, const Variant &variant,
                 Operation *module) {
  ThreadBuilder code(module, "columns");
  KernelBody body(code, kernel, stages, variant);
  Value team = code.nextInteger();
  Value parts = code.nextInteger();
  Value partials = code.nextPointer();
  Value columns = body.extents.back();
  Value results = code.mul(body.span(0, body.groups), columns);
  Value size = code.integer(threadsPerBlock);
  code.forEachBlock(code.divideUp(code.mul(results, team), size), [&](Value block) {
    auto [wanted, member] = code.divide(code.add(code.mul(block, size), code.thread()), team);
    Value result = code.min(wanted, code.sub(results, code.integer(1)));
    auto [group, column] = code.divide(result, columns);
    for (auto [number, op] : llvm::enumerate(stages.columns)) {
      Accumulator accumulator(code, op);
      Value sum = combinePartials(code, accumulator, member, team, parts, [&](Value part) {
        Value row = code.add(code.mul(group, parts), part);
        return slotAt(code, partials, number, code.mul(results, parts),
                      code.add(code.mul(row, columns), column));
      });
      auto store = cast<StoreOp>(*op->user_begin());
      Type element = store.getValue().getType();
      code.branch(code.both(code.less(wanted, results), code.equal(member, code.integer(0))), [&] {
        code.store(code.address(body.outputOf(store), element, result), element,
                   accumulator.finish(sum, body.span(body.groups, body.rank - 1)));
      });
    }
  });
}

void emitTotals(KernelOp kernel, const KernelStages &stages, const Variant &variant,
                Operation *module) {
  ThreadBuilder code(module, "totals");
  KernelBody body(code, kernel, stages, variant);
  Value tiles = code.nextInteger();
  Value partials = code.nextPointer();
  for (auto [number, op] : llvm::enumerate(stages.totals)) {
    Accumulator accumulator(code, op);
    Value total =
        combinePartials(code, accumulator, code.thread(), code.integer(threadsPerBlock), tiles,
                        [&](Value tile) { return slotAt(code, partials, number, tiles, tile); });
    body.scalars[op] = accumulator.finish(total, body.span(0, body.rank));
  }
  code.branch(code.equal(code.thread(), code.integer(0)), [&] { body.emitScalars(stages.finish); });
}

} // namespace

bool needsTiles(const KernelStages &stages) {
  return !stages.passes.empty() || !stages.perRow.front().empty();
}

void lowerLoops(KernelOp kernel, const Variant &variant, Operation *module) {
  KernelStages stages = stagesOf(kernel);
  if (needsTiles(stages))
    TileLoop(kernel, stages, variant, module).emit();
  if (!stages.columns.empty())
    emitColumns(kernel, stages, variant, module);
  if (!stages.finish.empty())
    emitTotals(kernel, stages, variant, module);
}

} // namespace oblea::gpu
