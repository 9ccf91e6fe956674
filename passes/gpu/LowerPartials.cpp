// The launches that combine what the tiles of a reduction have left.
//
// A few threads share each result. Each adds every so-manieth part in order, and they are then
// combined by halving. Neighbouring threads take neighbouring results.
#include "passes/gpu/KernelBody.h"
#include "passes/gpu/Lower.h"
#include "passes/gpu/Partials.h"
#include "passes/loops/Accumulator.h"

namespace oblea::gpu {
namespace {

using namespace ir;

class Combiner {
public:
  Combiner(KernelOp kernel, const Variant &variant, Operation *module, StringRef entry)
      : stages(stagesOf(kernel, variant.share)), code(module, entryName(kernel, entry)),
        body(code, kernel, variant), sharers(code.nextInteger()), parts(code.nextInteger()),
        results(code.nextInteger()), start(code.nextPointer()) {
    if (hasLimits(kernel))
      tiles = body.tilesWithin(stages, {});
  }

  void emitRows(size_t pass) {
    SmallVector<AccumulateOp> all = rowReductions(stages);
    if (tiles)
      recount(tiles->columnTiles, body.span(0, body.rank - 1), 0);
    Partials finished{code, all, code.nextPointer(), code.integer(1), results};
    bool isLast = pass + 1 == stages.passes.size();
    SmallVector<AccumulateOp> own = reductionsOf(stages.passes[pass], Extent::Row);
    forEachResult([&](Value number, Value leads) {
      Row row = body.rowAt({}, number);
      for (AccumulateOp op : own)
        row.scalars[op] = combine(all, op, number, body.extents.back());
      code.branch(leads, [&] {
        for (AccumulateOp op : all) {
          Value slot = finished.slotOf(op, code.integer(0), number);
          if (llvm::is_contained(own, op))
            code.store(slot, op.getType(), row.scalars[op]);
          else if (isLast)
            row.scalars[op] = code.load(slot, op.getType());
        }
        if (!isLast)
          return;
        body.emitInvariants(stages.invariant);
        for (ArrayRef<Operation *> ops : stages.perRow)
          body.emitScalars(row, ops, leads);
      });
    });
  }

  void emitColumns() {
    if (tiles)
      recount(tiles->rowTiles, code.mul(body.span(0, body.groups), body.extents.back()), 1);
    forEachResult([&](Value number, Value leads) {
      for (AccumulateOp op : stages.columns) {
        Value result = combine(stages.columns, op, number, body.span(body.groups, body.rank - 1));
        code.branch(leads, [&] { body.storeColumn(op, number, result); });
      }
    });
  }

  void emitTotals(bool splitsRows) {
    if (tiles)
      recount(stages.totals.empty() ? parts : tiles->blocks, results, splitsRows ? 0 : 1);
    forEachResult([&](Value number, Value leads) {
      Row none;
      for (AccumulateOp op : stages.totals)
        none.scalars[op] = combine(stages.totals, op, number, body.span(0, body.rank));
      code.branch(leads, [&] { body.emitScalars(none, stages.finish, leads); });
    });
  }

private:
  /// For the lengths of this call. With at most `fewest` parts, the tiles have done it all.
  void recount(Value partsNow, Value resultsNow, int64_t fewest) {
    parts = partsNow;
    results = code.select(code.less(code.integer(fewest), parts), resultsNow, code.integer(0));
    sharers = ThreadFormulas(code).sharersOf(parts, results);
  }

  /// `visit` gets a result's number, and whether this thread is the one to store it.
  void forEachResult(llvm::function_ref<void(Value, Value)> visit) {
    levels = code.trailingZeros(sharers);
    Value perBlock = code.shiftRight(code.integer(threadsPerBlock), levels);
    Value shift = code.trailingZeros(perBlock);
    sharer = code.shiftRight(code.thread(), shift);
    Value last = code.sub(results, code.integer(1));
    code.forEachBlock(code.shiftRight(code.add(last, perBlock), shift), [&](Value block) {
      Value wanted = code.add(code.mul(block, perBlock),
                              code.both(code.thread(), code.sub(perBlock, code.integer(1))));
      visit(code.min(wanted, last),
            code.both(code.less(wanted, results), code.equal(sharer, code.integer(0))));
    });
  }

  /// The reduction's result, over `count` elements.
  Value combine(ArrayRef<AccumulateOp> reductions, AccumulateOp op, Value result, Value count) {
    constexpr int64_t loadsInFlight = 8;
    Accumulator accumulator(code, op);
    Type wide = accumulator.wideType();
    Partials partials{code, reductions, start, parts, results};
    auto addParts = [&](Value first, Values sum) {
      Values loaded;
      for (int64_t i = 0; i < loadsInFlight; ++i) {
        Value part = code.add(first, code.mul(sharers, code.integer(i)));
        Value slot = partials.slotOf(op, code.min(part, code.sub(parts, code.integer(1))), result);
        loaded.push_back(
            code.select(code.less(part, parts), code.load(slot, wide), accumulator.identity(0)));
      }
      for (Value value : loaded)
        sum[0] = accumulator.combine(sum[0], value);
      return sum;
    };
    Type slot = code.builder.getI64Type();
    Value shared = code.sharedMemory("sums", threadsPerBlock * byteSize(slot));
    auto halve = [&](Value level, const Values &sum) {
      code.store(code.address(shared, slot, code.thread()), wide, sum[0]);
      code.barrier();
      Value distance = code.shiftRight(code.integer(threadsPerBlock / 2), level);
      Value other = code.apply(MapKind::Xor, slot, slot, {code.thread(), distance});
      Value both = accumulator.combine(sum[0], code.load(code.address(shared, slot, other), wide));
      code.barrier();
      return Values{both};
    };
    Values sum = code.loop(sharer, parts, code.mul(sharers, code.integer(loadsInFlight)),
                           accumulator.identity(0), addParts);
    return accumulator.finish(code.loop(code.integer(0), levels, 1, sum, halve)[0], count);
  }

  KernelStages stages;
  ThreadBuilder code;
  KernelBody body;
  Value sharers;
  Value parts;
  Value results;
  Value start;
  /// If the kernel has limits.
  std::optional<Tiles<Value>> tiles;
  /// The logarithm of `sharers`, and which of them this thread is.
  Value levels;
  Value sharer;
};

} // namespace

SmallVector<AccumulateOp> rowReductions(const KernelStages &stages) {
  SmallVector<AccumulateOp> all;
  for (const KernelStages::Pass &pass : stages.passes)
    all.append(reductionsOf(pass, Extent::Row));
  return all;
}

void lowerRows(KernelOp kernel, const Variant &variant, size_t pass, Operation *module) {
  Combiner(kernel, variant, module, "rows").emitRows(pass);
}

void lowerColumns(KernelOp kernel, const Variant &variant, Operation *module) {
  Combiner(kernel, variant, module, "columns").emitColumns();
}

void lowerTotals(KernelOp kernel, const Variant &variant, Operation *module) {
  Combiner(kernel, variant, module, "totals").emitTotals(variant.share.splitsRows);
}

void lowerScalars(KernelOp kernel, const Variant &variant, Operation *module) {
  ThreadBuilder code(module, entryName(kernel, "scalars"));
  Row none;
  KernelBody(code, kernel, variant)
      .emitScalars(none, KernelStages(kernel).finish, code.number(code.builder.getBoolAttr(true)));
}

} // namespace oblea::gpu
