#include "passes/cpu/StagedRows.h"

#include "passes/cpu/Gathers.h"

namespace oblea::cpu {

using namespace ir;
using Access = Items::Access;

StagedRows::StagedRows(const Lowering &lowering)
    : KernelFunction(lowering, ".tile"), items(*traversal.items), period(items.period(lanes)) {}

Value StagedRows::newBuffer(Operation *access, int64_t rows) {
  return code.stackBuffer(elementOfAccess(access),
                          rt::roundUp(rows, lanes) * items.lengthOf(access));
}

Value StagedRows::offsetOf(Operation *access, Value row, Value column) {
  Values shape = {Value()};
  for (int64_t extent : items.stack)
    shape.push_back(code.integer(extent));
  Values position = code.unravel(row, shape);
  position.push_back(column);
  Value offset = code.integer(0);
  for (auto [coordinate, stride] :
       llvm::zip_equal(position, ArrayRef(layouts[access]).drop_front(items.axis + 1)))
    offset = stride ? code.add(offset, code.mul(coordinate, stride)) : offset;
  return offset;
}

/// For a store out of the buffer, and else into it. That fills whole vectors by repeating the last
/// row, so that every lane computes with values that really occur.
void StagedRows::copy(Operation *access, Value buffer, Span span) {
  bool stores = isa<StoreOp>(access);
  Type element = elementOfAccess(access);
  Value length = code.integer(items.lengthOf(access));
  Value start = isa<IndexOp>(access) ? Value() : rowPointer(access);
  Value one = code.integer(1);
  Value last = code.sub(span.count, one);
  Value end =
      stores ? span.count : code.add(code.both(last, code.integer(-lanes)), code.integer(lanes));
  int64_t width = start && items.columns % lanes == 0 && stridesOf(access).back() == 1 ? lanes : 0;
  code.repeat(code.integer(0), end, one, [&](Value row) {
    code.repeat(code.integer(0), length, width ? code.integer(width) : one, [&](Value column) {
      Value offset = offsetOf(access, code.add(span.first, code.min(row, last)), column);
      Value inside = code.address(buffer, element, code.add(code.mul(row, length), column));
      if (!start)
        return code.store(inside, element, offset);
      Value outside = code.address(start, element, offset);
      code.store(stores ? outside : inside, element,
                 code.load(stores ? inside : outside, element, width));
    });
  });
}

void StagedRows::pick(Operation *load, Value buffer) {
  Type element = elementOfAccess(load);
  loadPicked(code, rowPointer(load), element, items.offsetsOf(load, period), lanes,
             [&](int64_t first, Value vector) {
               code.store(code.address(buffer, element, code.integer(first)), element, vector);
             });
}

void StagedRows::prefetch(Operation *load) {
  int64_t bytes = period / items.rows() * stridesOf(load)[items.axis] *
                  rt::byteSize(toDType(elementOfAccess(load)));
  Value start = rowPointer(load);
  for (int64_t byte = 0; byte < bytes; byte += 64)
    code.prefetch(code.byteAddress(start, code.integer(std::max(bytes, prefetchBytes) + byte)));
}

Values StagedRows::emitPeriod(Span span, const Values &carried,
                              llvm::function_ref<Values(Value, Values)> body) {
  Value isWhole = code.equal(span.count, code.integer(period));
  llvm::SmallDenseSet<uint64_t> fetched;
  for (auto [op, access] : items.accesses) {
    Value buffer = buffers[op];
    if (access == Access::Fixed) {
      staged[op] = code.address(buffer, elementOfAccess(op),
                                code.mul(span.first, code.integer(items.lengthOf(op))));
      continue;
    }
    staged[op] = access == Access::Dense ? code.select(isWhole, rowPointer(op), buffer) : buffer;
    auto load = dyn_cast<LoadOp>(op);
    if (!load)
      continue;
    auto fetch = [&] { copy(op, buffer, span); };
    if (access == Access::Picked)
      code.branch(isWhole, [&] { pick(op, buffer); }, fetch);
    else
      code.branch(access == Access::Dense ? code.negate(isWhole) : Value(), fetch);
    if (access != Access::Copied && fetched.insert(load.getInput()).second)
      prefetch(op);
  }
  Values after = body(span.count, carried);
  for (auto [op, access] : items.accesses)
    if (isa<StoreOp>(op))
      code.branch(access == Access::Dense ? code.negate(isWhole) : Value(),
                  [&] { copy(op, buffers[op], span); });
  return after;
}

Values StagedRows::forEachPeriod(ArrayRef<Value> carried,
                                 llvm::function_ref<Values(Value, Values)> body) {
  Value perItem = code.integer(items.rows());
  auto emitRun = [&](Value begin, Value end, const Values &sofar) {
    goToItem(code.integer(0));
    // A tile may begin inside an item.
    int64_t fixedRows = period + items.rows() - 1;
    for (auto [op, access] : items.accesses) {
      buffers[op] = newBuffer(op, access == Access::Fixed ? fixedRows : period);
      if (access == Access::Fixed)
        copy(op, buffers[op], {code.integer(0), code.integer(fixedRows)});
    }
    Value origin = code.mul(code.divide(begin, perItem).first, perItem);
    return code.loop(origin, end, period, sofar, [&](Value start, const Values &now) {
      goToItem(code.divide(start, perItem).first);
      Value first = items.stack.empty() ? start : code.max(start, begin);
      Value last = code.min(code.add(start, code.integer(period)), end);
      return emitPeriod({code.sub(first, start), code.sub(last, first)}, now, body);
    });
  };
  return forEachRun(carried, emitRun, std::ssize(items.stack) + 1);
}

} // namespace oblea::cpu
