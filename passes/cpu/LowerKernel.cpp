// Chooses a kernel's tile function, and writes those that combine the tiles' partial results.
#include "passes/cpu/LowerKernel.h"

#include "passes/cpu/KernelFunction.h"

namespace oblea {
namespace {

using namespace ir;
using rt::Tile;

class Finisher : cpu::KernelFunction {
public:
  Finisher(const cpu::Lowering &lowering, StringRef suffix) : KernelFunction(lowering, suffix) {}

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
    Value count = code.tileInteger(offsetof(Tile, count));
    enterGroup();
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
        code.store(code.address(rowPointer(store), element, column), element, result,
                   code.mask(code.sub(columnEnd, column), lanes));
        return Values();
      });
    }
  }
};

} // namespace

void lowerKernel(KernelOp kernel, mlir::ModuleOp module, StringRef name, const CpuTarget &target) {
  cpu::Lowering lowering{kernel, module, name, target};
  const KernelStages &stages = lowering.stages;
  if (lowering.traversal.kind == Traversal::ShortRows)
    cpu::lowerShortRows(lowering);
  else if (lowering.traversal.kind == Traversal::TransposedRows)
    cpu::lowerTransposedRows(lowering);
  else if (!stages.passes.empty() || !stages.perRow.front().empty())
    cpu::lowerLongRows(lowering);
  if (!stages.columns.empty() && !lowering.traversal.folds())
    Finisher(lowering, ".columns").emitColumns();
  if (!stages.finish.empty())
    Finisher(lowering, ".totals").emitTotals();
}

} // namespace oblea
