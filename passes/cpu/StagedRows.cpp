#include "passes/cpu/StagedRows.h"

#include "passes/cpu/Gathers.h"

namespace oblea::cpu {

using namespace ir;
using Access = Items::Access;

StagedRows::StagedRows(const Lowering &lowering)
    : KernelFunction(lowering, ".tile"), items(*traversal.items), period(items.period(lanes)) {}

bool StagedRows::stagesOffsets(Operation *access) const {
  return isa<IndexOp>(access) || items.accesses.lookup(access) == Access::Computed;
}

Type StagedRows::stagedType(Operation *access) {
  return stagesOffsets(access) ? code.builder.getI64Type() : elementOfAccess(access);
}

Value StagedRows::newBuffer(Operation *access, int64_t rows) {
  return code.stackBuffer(stagedType(access), rt::roundUp(rows, lanes) * items.lengthOf(access));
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
  Type element = stagedType(access);
  Value length = code.integer(items.lengthOf(access));
  Value start = stagesOffsets(access) ? Value() : rowPointer(access);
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

void StagedRows::pick(Value source, ArrayRef<int64_t> offsets, Type element, Value buffer) {
  loadPicked(code, source, element, offsets, lanes, [&](int64_t first, Value vector) {
    code.store(code.address(buffer, element, code.integer(first)), element, vector);
  });
}

void StagedRows::interleave(Operation *load, Value buffer) {
  Type element = elementOfAccess(load);
  Value start = rowPointer(load);
  Value planes = newBuffer(load, lanes);
  for (int64_t column = 0; column < items.columns; ++column) {
    Value plane =
        code.address(start, element, code.mul(code.integer(column), layouts[load].back()));
    code.prefetch(code.byteAddress(plane, code.integer(prefetchBytes)));
    code.store(code.address(planes, element, code.integer(column * lanes)), element,
               code.load(plane, element, lanes));
  }
  Shape offsets;
  for (int64_t point = 0; point < lanes * items.columns; ++point)
    offsets.push_back(point % items.columns * lanes + point / items.columns);
  pick(planes, offsets, element, buffer);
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
    Value skipped = code.mul(span.first, code.integer(items.lengthOf(op)));
    auto fetch = [&] { copy(op, buffer, span); };
    staged[op] = buffer;
    switch (access) {
    case Access::Fixed:
    case Access::Computed:
      staged[op] = code.address(buffer, stagedType(op), skipped);
      continue;
    case Access::Guarded:
      staged[op] = code.address(rowPointer(op), elementOfAccess(op), skipped);
      break;
    case Access::Dense:
      staged[op] = code.select(isWhole, rowPointer(op), buffer);
      if (isa<StoreOp>(op))
        continue;
      code.branch(code.negate(isWhole), fetch);
      break;
    case Access::Picked:
      code.branch(
          isWhole,
          [&] { pick(rowPointer(op), items.offsetsOf(op, period), elementOfAccess(op), buffer); },
          fetch);
      break;
    case Access::Planar:
      code.branch(isWhole, [&] { interleave(op, buffer); }, fetch);
      continue;
    case Access::Copied:
      if (isa<LoadOp>(op))
        fetch();
      continue;
    }
    if (fetched.insert(cast<LoadOp>(op).getInput()).second)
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
      bool isFixed = access == Access::Fixed || access == Access::Computed;
      buffers[op] = newBuffer(op, isFixed ? fixedRows : period);
      if (isFixed)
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
