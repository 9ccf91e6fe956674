// Elementwise kernels, reductions and row kernels, laid over threads as `Mapping.h` describes.
//
// A thread adds each strip pairwise, and its strips in order. A team adds its threads by halving.
// So far a float32 sum stays in float32; rows, chunks of rows and tiles are added in float64.
#include "passes/gpu/KernelBody.h"
#include "passes/gpu/Lower.h"
#include "passes/gpu/Partials.h"
#include "passes/gpu/Teams.h"

namespace oblea::gpu {
namespace {

using namespace ir;

/// A row, and what the thread holds of it: for some ops, the lanes of all its strips.
struct HeldRow : Row {
  /// Among those of all groups.
  Value number;
  DenseMap<Operation *, Values> held = DenseMap<Operation *, Values>();
};

class TileLoop {
public:
  TileLoop(KernelOp kernel, const Variant &variant, size_t pass, Operation *module)
      : share(variant.share), stages(stagesOf(kernel, share)),
        firstPass(share.splitsRows ? pass : 0),
        passes(
            ArrayRef(stages.passes).slice(firstPass, share.splitsRows ? 1 : stages.passes.size())),
        ofRows(rowReductions(stages)),
        code(module, entryName(kernel, "tiles"), share.threads, share.team == 0),
        body(code, kernel, variant), isLimited(hasLimits(kernel)), tiles(nextTiles()),
        teams(code, share.threads, share.team, tiles.team), columns(body.extents.back()),
        rows(body.span(body.groups, body.rank - 1)),
        rowParts{code, ofRows, code.nextPointer(), tiles.columnTiles, body.span(0, body.rank - 1)},
        rowResults{code, ofRows, code.nextPointer(), code.integer(1), rowParts.results},
        columnParts{code, stages.columns, code.nextPointer(), tiles.rowTiles,
                    code.mul(body.span(0, body.groups), columns)},
        totalParts{code, stages.totals, code.nextPointer(), tiles.blocks, code.integer(1)} {
    for (const KernelStages::Pass &each : passes) {
      ofColumns.append(reductionsOf(each, Extent::Column));
      ofAll.append(reductionsOf(each, Extent::Total));
    }
  }

  void emit() {
    code.branch(isLimited ? code.less(code.block(), tiles.blocks) : Value(), [&] { emitBlock(); });
  }

private:
  Tiles<Value> nextTiles() {
    Tiles<Value> given{.team = code.nextInteger(),
                       .rowsPerTile = code.nextInteger(),
                       .rowTiles = code.nextInteger(),
                       .columnTiles = code.nextInteger(),
                       .blocks = code.blockCount()};
    if (!isLimited) {
      Value team = share.team ? code.integer(share.team) : given.team;
      given.teams = code.shiftRight(code.integer(share.threads), code.trailingZeros(team));
      return given;
    }
    Tiles<Value> own = body.tilesWithin(stages, given.team);
    // Only the order of totals depends on the number of blocks.
    if (stages.totals.empty())
      own.blocks = given.blocks;
    return own;
  }

  void emitBlock() {
    body.emitInvariants(stages.invariant);
    Values counts = {tiles.columnTiles};
    if (body.rank > 1)
      counts.insert(counts.begin(), tiles.rowTiles);
    if (body.groups > 0)
      counts.insert(counts.begin(), body.span(0, body.groups));
    Values totals = llvm::map_to_vector(
        ofAll, [&](AccumulateOp op) { return Accumulator(code, op).identity(0); });
    totals = code.loop(code.block(), code.product(counts), tiles.blocks, totals,
                       [&](Value tile, const Values &sofar) {
                         Values at = code.unravel(tile, counts);
                         group = body.groups > 0 ? at.front() : code.integer(0);
                         rowTile = body.rank > 1 ? at[at.size() - 2] : code.integer(0);
                         columnTile = at.back();
                         return emitTile(sofar);
                       });
    finishTotals(totals);
  }

  int64_t perThread() const { return share.strips * share.width; }
  Value times(Value value, int64_t factor) { return code.mul(value, code.integer(factor)); }
  Value isZero(Value value) { return code.equal(value, code.integer(0)); }

  /// A team's strips of one number cover a window of the tile.
  Value windowAt(Value strip) {
    return code.mul(code.add(times(columnTile, share.strips), strip),
                    times(teams.size, share.width));
  }
  Value ifSpread(Value yes, Value no) {
    if (share.lanes != Lanes::ByLength)
      return share.lanes == Lanes::Spread ? yes : no;
    Value isUneven = code.negate(isZero(code.divide(columns, code.integer(share.width)).second));
    return code.select(code.both(isUneven, code.less(code.integer(longestAdjacentRow), columns)),
                       yes, no);
  }
  Value spacing() { return ifSpread(teams.size, code.integer(1)); }
  Value placeInWindow() { return ifSpread(teams.member, times(teams.member, share.width)); }
  Strip stripAt(const Row &row, Value number) {
    return {&row, code.add(windowAt(number), placeInWindow()), spacing(),
            share.isRagged ? columns : Value()};
  }

  Values emitTile(const Values &totals) {
    Value begin = code.mul(rowTile, tiles.rowsPerTile);
    Value end = code.min(code.add(begin, tiles.rowsPerTile), rows);
    if (stages.columns.empty() && stages.totals.empty()) {
      emitRows(begin, end, {});
      return {};
    }
    if (ofColumns.empty())
      return emitChunk(begin, end, totals);
    Value length = folds(stages) ? tiles.rowsPerTile : times(tiles.teams, rowsPerChunk);
    // Without rows there is still a chunk, which gives the sums of nothing.
    Value limit = isLimited ? code.max(end, code.integer(1)) : end;
    return code.loop(begin, limit, length, totals, [&](Value first, Values sums) {
      Value next = code.min(code.add(first, length), end);
      for (AccumulateOp op : ofColumns)
        sums.append(perThread(), Accumulator(code, op).withinBlock().identity(0));
      sums = emitChunk(first, next, sums);
      Value isFinal = code.both(code.equal(next, end), code.equal(tiles.rowTiles, code.integer(1)));
      for (AccumulateOp op : ofColumns)
        flushColumns(op, columnSums(op, sums), code.equal(first, begin), isFinal);
      sums.truncate(ofAll.size());
      return sums;
    });
  }

  /// The sums are the totals, and then the thread's columns of each reduction down them.
  Values emitChunk(Value begin, Value end, const Values &sums) {
    return code.loop(begin, end, times(tiles.teams, share.rows), sums,
                     [&](Value first, const Values &sofar) { return emitRows(first, end, sofar); });
  }

  llvm::MutableArrayRef<Value> columnSums(AccumulateOp op, Values &sums) {
    int64_t number = llvm::find(ofColumns, op) - ofColumns.begin();
    return llvm::MutableArrayRef(sums).slice(ofAll.size() + number * perThread(), perThread());
  }

  Values emitRows(Value first, Value end, Values sums) {
    SmallVector<HeldRow, 4> batch;
    for (int64_t i = 0; i < share.rows; ++i) {
      Value wanted = code.add(code.add(first, times(tiles.teams, i)), teams.own);
      Value row = code.min(wanted, code.sub(end, code.integer(1)));
      Value isActive = code.less(wanted, end);
      // The block has room for the team of the longest row, and a short row may not need it.
      if (share.lanes == Lanes::ByLength && share.threads > threadsPerBlock)
        isActive = code.both(isActive, code.less(teams.own, tiles.teams));
      batch.push_back({body.rowAt(group, row, isActive), code.add(code.mul(group, rows), row)});
    }
    loadEarly(batch);
    // Where rows are split, a later launch stores their scalars.
    Value leads = share.splitsRows ? Value() : isZero(code.add(teams.member, columnTile));
    auto emitScalars = [&](size_t number) {
      for (Row &row : batch)
        body.emitScalars(row, stages.perRow[number], leads);
    };
    for (size_t earlier = 0; earlier < firstPass; ++earlier) {
      emitScalars(earlier);
      for (AccumulateOp op : reductionsOf(stages.passes[earlier], Extent::Row))
        for (HeldRow &row : batch)
          row.scalars[op] =
              code.load(rowResults.slotOf(op, code.integer(0), row.number), op.getType());
    }
    int64_t combinations = 0;
    for (auto [number, pass] : llvm::enumerate(passes)) {
      emitScalars(firstPass + number);
      SmallVector<Term> terms;
      for (HeldRow &row : batch)
        emitPass(pass, row, sums, terms);
      combinations += !terms.empty();
      teams.combine(terms, "pass" + Twine(number));
      finishRows(pass, batch, terms);
    }
    // With more, the barrier of each keeps the others' rounds apart.
    if (combinations == 1)
      teams.separate();
    if (!share.splitsRows)
      emitScalars(passes.size());
    return sums;
  }

  void loadEarly(llvm::MutableArrayRef<HeldRow> batch) {
    SmallVector<Operation *> loads = earlyLoads(passes, share);
    SmallVector<Strip, 4> strips;
    for (const Row &row : batch)
      for (int64_t number = 0; number < share.strips; ++number)
        strips.push_back(stripAt(row, code.integer(number)));
    body.emitLoads(loads, strips);
    for (auto [number, strip] : llvm::enumerate(strips))
      for (Operation *op : loads)
        batch[number / share.strips].held[op].append(strip.values[op]);
  }

  /// Appends the thread's terms of the pass's row reductions.
  void emitPass(const KernelStages::Pass &pass, HeldRow &row, Values &sums,
                SmallVector<Term> &terms) {
    // The lists that go through the strips: what is held, what is to be, and the columns' sums.
    SmallVector<Operation *> ops(pass.recalled);
    llvm::copy_if(pass.ops, std::back_inserter(ops),
                  [&](Operation *op) { return row.held.contains(op); });
    size_t given = ops.size();
    llvm::copy_if(pass.ops, std::back_inserter(ops), [&](Operation *op) {
      return stages.scratchRows.contains(op) && !row.held.contains(op);
    });
    auto lists = llvm::map_to_vector(ops, [&](Operation *op) {
      return row.held.contains(op)
                 ? row.held[op]
                 : Values(perThread(), code.number(numberAttr(op->getResult(0).getType(), 0)));
    });
    SmallVector<AccumulateOp> down = reductionsOf(pass, Extent::Column);
    for (AccumulateOp op : down)
      lists.emplace_back(columnSums(op, sums));

    SmallVector<AccumulateOp> along = reductionsOf(pass, Extent::Row);
    along.append(reductionsOf(pass, Extent::Total));
    auto visit = [&](Value number, llvm::MutableArrayRef<Values> parts, Values sofar) {
      Strip strip = stripAt(row, number);
      for (auto [op, part] : llvm::zip(ArrayRef(ops).take_front(given), parts))
        strip.values[op] = part;
      body.emitStrip(pass, strip);
      for (auto [op, part] : llvm::zip(ops, parts))
        part = strip.values[op];
      for (auto [op, part] : llvm::zip(down, parts.drop_front(ops.size())))
        addToColumns(op, part, strip);
      for (auto [op, sum] : llvm::zip(along, sofar))
        sum = addStrip(op, sum, strip);
      return sofar;
    };
    Values own = llvm::map_to_vector(
        along, [&](AccumulateOp op) { return Accumulator(code, op).withinBlock().identity(0); });
    own = code.forEachPart(share.strips, share.isRolled, lists, own, visit);

    for (auto [op, list] : llvm::zip(ops, lists))
      row.held[op] = list;
    for (auto [op, list] : llvm::zip(down, ArrayRef(lists).drop_front(ops.size())))
      llvm::copy(list, columnSums(op, sums).begin());
    for (auto [op, value] : llvm::zip(along, own)) {
      Accumulator accumulator(code, op);
      if (op.getExtent() == Extent::Row) {
        terms.push_back({accumulator.withinBlock(), value});
        continue;
      }
      Value &total = sums[llvm::find(ofAll, op) - ofAll.begin()];
      total = code.select(row.isActive, accumulator.combine(total, widened(op, value)), total);
    }
  }

  /// From the type that a reduction has within a block.
  Value widened(AccumulateOp op, Value value) {
    Accumulator accumulator(code, op);
    return code.convert(value, accumulator.withinBlock().wideType(), accumulator.wideType());
  }

  Value addStrip(AccumulateOp op, Value sum, const Strip &strip) {
    Accumulator accumulator = Accumulator(code, op).withinBlock();
    Values lanes = body.lanesOf(op.getValue(), strip);
    for (auto [lane, value] : llvm::enumerate(lanes)) {
      value = accumulator.widen(value);
      if (Value isInside = body.isInside(strip, static_cast<int64_t>(lane)))
        value = code.select(isInside, value, accumulator.identity(0));
    }
    for (size_t distance = 1; distance < lanes.size(); distance *= 2)
      for (size_t lane = 0; lane < lanes.size(); lane += 2 * distance)
        lanes[lane] = accumulator.combine(lanes[lane], lanes[lane + distance]);
    return accumulator.combine(sum, lanes[0]);
  }

  void addToColumns(AccumulateOp op, Values &sums, const Strip &strip) {
    Accumulator accumulator = Accumulator(code, op).withinBlock();
    for (auto [sum, value] : llvm::zip(sums, body.lanesOf(op.getValue(), strip)))
      sum =
          code.select(strip.row->isActive, accumulator.combine(sum, accumulator.widen(value)), sum);
  }

  void finishRows(const KernelStages::Pass &pass, llvm::MutableArrayRef<HeldRow> batch,
                  llvm::MutableArrayRef<Term> terms) {
    Term *term = terms.begin();
    for (HeldRow &row : batch) {
      for (AccumulateOp op : reductionsOf(pass, Extent::Row)) {
        if (share.splitsRows)
          code.branch(code.both(row.isActive, isZero(teams.member)), [&] {
            code.store(rowParts.slotOf(op, columnTile, row.number), Accumulator::wideTypeOf(op),
                       widened(op, term->value));
          });
        else
          row.scalars[op] = term->accumulator.finish(term->value, columns);
        ++term;
      }
    }
  }

  /// Adds the teams' sums of a chunk, in order, to those of the tile. A window at a time passes
  /// through shared memory.
  void flushColumns(AccumulateOp op, ArrayRef<Value> sums, Value isFirst, Value isFinal) {
    Accumulator accumulator(code, op);
    Type wide = accumulator.wideType();
    Type narrow = accumulator.withinBlock().wideType();
    Value shared = code.sharedMemory("window", share.threads * share.width * sizeof(rt::Slot));
    Value length = times(teams.size, share.width);
    auto sumAt = [&](Value team, Value place) {
      return code.address(shared, narrow, code.add(code.mul(team, length), place));
    };
    auto flushColumn = [&](Value place, Value column) {
      Value result = code.add(code.mul(group, columns), column);
      Value slot = columnParts.slotOf(op, rowTile, result);
      Values sum = code.choose(
          isFirst, [&] { return Values{accumulator.identity(0)}; },
          [&] { return Values{code.load(slot, wide)}; });
      sum = code.loop(code.integer(0), tiles.teams, 1, sum, [&](Value team, const Values &sofar) {
        return Values{
            accumulator.combine(sofar[0], widened(op, code.load(sumAt(team, place), narrow)))};
      });
      code.branch(
          isFinal, [&] { body.storeColumn(op, result, accumulator.finish(sum[0], rows)); },
          [&] { code.store(slot, wide, sum[0]); });
    };
    auto flushWindow = [&](Value number, llvm::MutableArrayRef<Values> parts, const Values &) {
      for (int64_t lane = 0; lane < share.width; ++lane)
        code.store(sumAt(teams.own, code.add(placeInWindow(), times(spacing(), lane))), narrow,
                   parts[0][lane]);
      code.barrier();
      Value window = windowAt(number);
      code.repeat(code.thread(), code.min(length, code.sub(columns, window)),
                  code.integer(share.threads),
                  [&](Value place) { flushColumn(place, code.add(window, place)); });
      code.barrier();
      return Values();
    };
    Values list(sums);
    code.forEachPart(share.strips, true, list, {}, flushWindow);
  }

  /// One row in one tile is added as it is among many, since there may be only one at run time.
  void combineTotals(llvm::MutableArrayRef<Term> terms) {
    Value isOneRow = code.equal(code.mul(rows, tiles.columnTiles), code.integer(1));
    for (auto [op, term] : llvm::zip(ofAll, terms))
      if (Accumulator::sumsInBlocks(op))
        term.staysNarrow = isOneRow;
    Teams(code, share.threads, share.threads, {}).combine(terms, "totals");
  }

  /// A block that has the whole domain goes on to the scalars that follow.
  void finishTotals(ArrayRef<Value> totals) {
    SmallVector<Term> terms;
    for (auto [op, total] : llvm::zip(ofAll, totals))
      terms.push_back({Accumulator(code, op), total});
    combineTotals(terms);
    Value leads = isZero(code.thread());
    auto finish = [&] {
      Row none;
      for (auto [op, term] : llvm::zip(ofAll, terms))
        none.scalars[op] = term.accumulator.finish(term.value, body.span(0, body.rank));
      body.emitScalars(none, stages.finish, leads);
    };
    auto handOn = [&] {
      for (auto [op, term] : llvm::zip(ofAll, terms))
        code.store(totalParts.slotOf(op, code.block(), code.integer(0)),
                   term.accumulator.wideType(), term.value);
    };
    code.branch(leads, [&] {
      if (share.splitsRows)
        handOn();
      else if (ofAll.empty())
        code.branch(isZero(code.block()), finish);
      else
        code.branch(code.equal(tiles.blocks, code.integer(1)), finish, handOn);
    });
  }

  const Share &share;
  KernelStages stages;
  /// The passes of this launch, and the reductions that they end; for rows, those of all passes.
  size_t firstPass;
  ArrayRef<KernelStages::Pass> passes;
  SmallVector<AccumulateOp> ofRows;
  SmallVector<AccumulateOp> ofColumns;
  SmallVector<AccumulateOp> ofAll;

  ThreadBuilder code;
  KernelBody body;
  bool isLimited;
  Tiles<Value> tiles;
  Teams teams;
  Value columns;
  Value rows;
  Partials rowParts;
  Partials rowResults;
  Partials columnParts;
  Partials totalParts;

  /// The current tile.
  Value group;
  Value rowTile;
  Value columnTile;
};

} // namespace

void lowerTiles(KernelOp kernel, const Variant &variant, size_t pass, Operation *module) {
  TileLoop(kernel, variant, pass, module).emit();
}

} // namespace oblea::gpu
