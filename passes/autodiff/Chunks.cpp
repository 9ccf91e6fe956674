#include "passes/autodiff/Chunks.h"

#include "passes/autodiff/Batcher.h"
#include "passes/autodiff/Paths.h"
#include "passes/dag/Round.h"
#include "passes/dag/Window.h"
#include "runtime/system/BufferPool.h"

namespace oblea {

using namespace ir;

static Rebuilt batchAtOnce(DagBuilder &dag, Value variable, Value items, ArrayRef<Value> values) {
  Batcher batcher(dag, sizeOf(items));
  batcher.bind(variable, items);
  if (failed(batcher.sweep(values)))
    return failure();
  return llvm::map_to_vector(values, [&](Value value) { return batcher.full(value); });
}

static int64_t itemsPerChunk(DagBuilder &dag, Value variable, int64_t count,
                             ArrayRef<Value> values) {
  constexpr int64_t mostBytesAtOnce = 128 << 20;
  constexpr int64_t bytesPerChunk = 16 << 20;
  int64_t largest = 1;
  for (Operation *op : nodesBetween(dag, variable, values, std::nullopt))
    op->walk([&](Operation *node) {
      if (!node->hasTrait<trait::IsView>() && !isa<VariableOp, DetachOp>(node))
        for (Value result : node->getResults())
          largest = std::max(largest, bytesOf(result));
    });
  int64_t results = llvm::sum_of(llvm::map_range(values, bytesOf));
  if (count <= mostBytesAtOnce / largest || largest < 8 * results)
    return count;
  // Chunks of nearly one size overlap the least.
  return rt::divideUp(count, rt::divideUp(count, std::max<int64_t>(bytesPerChunk / largest, 2)));
}

Rebuilt batchInChunks(DagBuilder &dag, Value variable, Value items, ArrayRef<Value> values) {
  int64_t count = sizeOf(items);
  int64_t chunk = count == 0 ? 0 : itemsPerChunk(dag, variable, count, values);
  if (chunk == count)
    return batchAtOnce(dag, variable, items, values);
  Origin origin = dag.origin;
  Round round(dag);
  Value done = round.carry(dag.index(0));
  // The last chunk goes back over some items, so that it is a whole one.
  Value start = dag.map(MapKind::Min, {done, dag.index(count - chunk)});
  Rebuilt parts = batchAtOnce(dag, variable, dag.slice(items, 0, start, chunk), values);
  if (failed(parts))
    return failure();
  dag.origin = origin;
  SmallVector<Value> carried;
  for (Value part : *parts) {
    Value all = carried.emplace_back(
        round.carry(dag.zeros(withExtent(shapeOf(part), 0, count), elementOf(part))));
    Window window(part);
    window.starts[0] = start;
    round.carryOn(all, sizeOf(part) == 0 ? all : window.writeInto(dag, all));
  }
  Value next = dag.map(MapKind::Add, {done, dag.index(chunk)});
  round.carryOn(done, next);
  round.close(dag.truth(true), dag.map(MapKind::Lt, {next, dag.index(count)}));
  return llvm::map_to_vector(carried, [&](Value all) { return round.resultOf(all); });
}

} // namespace oblea
