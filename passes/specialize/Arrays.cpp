// Items of arrays. An index that only picks a number must not cost a plan per value, so it is
// pinned only to pick an object, or where selecting would grow too long.
#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

using ir::MapKind;

/// Up to this many computed items become a chain of selects, which fuses; more are concatenated.
constexpr size_t longestSelectChain = 16;
/// The prologue looks an integer up by comparing its index with at most this many.
constexpr int64_t longestLookup = 256;
/// Each later read of the array pays for every patch.
constexpr size_t mostPatches = 32;

Result Specializer::newArray(ir::NewArrayOp op, const Abstract &length) {
  constexpr int64_t longestArray = int64_t{1} << 44;
  std::optional<int64_t> count = pin(length, "an array's length");
  if (!count)
    return std::nullopt;
  if (*count < 0)
    return fault(ErrorCode::Index, "an array cannot have " + Twine(*count) + " elements");
  if (*count > longestArray)
    return fault(ErrorCode::OutOfMemory, "cannot allocate " + Twine(*count) + " array elements");
  Object *array = newObject(program.typeOf(op.getType()), *count);
  array->table = dyn_cast_or_null<mlir::DenseElementsAttr>(op.getItemsAttr());
  // Objects are always visited one by one.
  if (array->type->item->isReference())
    bytes += *count * cellBytes;
  return checkLimits() ? Result(Abstract::reference(array)) : std::nullopt;
}

Abstract Specializer::ifSame(const Abstract &left, const Abstract &right, const Abstract &then,
                             const Abstract &otherwise) {
  if (left == right)
    return then;
  return compute(MapKind::Select, {compute(MapKind::Eq, {left, right}), then, otherwise},
                 then.type);
}

Abstract Specializer::lookUp(Object &array, const Abstract &index) {
  const TypeInfo &type = *array.type->item;
  Abstract value = array.real ? fetch({rt::Opcode::Item, type.dtype, array.number, index.slot},
                                      static_cast<rt::Array *>(array.real)->at(index.bits))
                              : zeroOf(type);
  for (int64_t i = 0; array.table && i < array.count; ++i)
    value = ifSame(index, Abstract::constant(i), initialValue(array, i), value);
  for (const Patch &patch : array.patches)
    value = ifSame(index, patch.index, patch.value, value);
  for (auto &[position, cell] : array.cells)
    if (cell.written)
      value = ifSame(index, Abstract::constant(position), cell.value, value);
  return value;
}

Result Specializer::item(Object &array, const Abstract &index) {
  Result at =
      checkIndex(index, array.count, index, "an array of " + Twine(array.count) + " elements");
  if (!at || gone)
    return at;
  const TypeInfo &type = *array.type->item;
  if (at->kind != Abstract::Constant && !type.isReference()) {
    if (at->isKnown() && array.real && !array.modified)
      return lookUp(array, *at);
    if (!at->isKnown() || rt::isFloat(type.dtype) || !array.columns.empty())
      return scalarOf(dag.reshape(dag.slice(itemsOf(array), 0, nodeOf(*at), 1), {}));
    if ((array.table ? array.count : std::ssize(array.cells)) <= longestLookup)
      return lookUp(array, *at);
  }
  std::optional<int64_t> position = pin(*at, "the choice of an object");
  return position ? Result(cellAt(array, *position).value) : std::nullopt;
}

bool Specializer::setItem(Object &array, const Abstract &index, const Abstract &value) {
  Result at =
      checkIndex(index, array.count, index, "an array of " + Twine(array.count) + " elements");
  if (!at || gone)
    return at.has_value();
  bool patchable = !array.type->item->isReference() && array.patches.size() < mostPatches &&
                   array.birth >= batchStart && !array.source && array.copies.empty();
  if (at->isKnown() &&
      !(at->kind == Abstract::Operand && patchable && std::ssize(array.cells) <= longestLookup))
    return store(array, pin(*at, "").value_or(0), value);
  if (patchable)
    return patch(array, *at, value);
  if (array.birth < batchStart)
    return rt::fail(ErrorCode::UnsupportedBody, "items that write to an array cannot run at once");
  for (int64_t i = 0; i < array.count; ++i)
    if (!checkLimits() || !store(array, i,
                                 choose(compute(MapKind::Eq, {*at, Abstract::constant(i)}).node,
                                        value, cellAt(array, i).value)))
      return false;
  return true;
}

bool Specializer::patch(Object &array, const Abstract &index, const Abstract &value) {
  if (!prepareChange(array))
    return false;
  std::erase_if(array.cells, [](const auto &entry) { return !entry.second.written; });
  for (auto &[position, cell] : array.cells)
    write(cell, ifSame(index, Abstract::constant(position), value, cell.value));
  Abstract everywhere = value;
  if (path)
    everywhere =
        choose(path, value,
               scalarOf(dag.reshape(dag.slice(itemsUnderCells(array), 0, nodeOf(index), 1), {})));
  array.patches.push_back({index, everywhere});
  bytes += 2 * sizeof(Patch);
  return true;
}

Value Specializer::withItem(Value items, Value index, Value item) {
  return dag.select(dag.map(MapKind::Eq, {dag.iota(ir::shapeOf(items)), index}), item, items);
}

Value Specializer::itemsUnderCells(Object &array) {
  DType type = array.type->item->dtype;
  Shape shape = {array.count};
  Value items;
  if (array.real) {
    items = addInput({rt::Buffer::Argument, array.number}, shape, 1, type);
  } else if (array.table) {
    items =
        addTable(llvm::map_to_vector(array.table.getValues<mlir::Attribute>(), ir::toSlot), type);
  } else {
    items = array.columns.empty() ? dag.zeros(shape, typeOf(type)) : array.columns[0];
  }
  for (const Patch &patch : array.patches)
    items = withItem(items, nodeOf(patch.index), nodeOf(patch.value));
  return items;
}

Value Specializer::itemsOf(Object &array) {
  // Constants go into a table, unless that would be nearly all zeros.
  constexpr int64_t mostItemsPerCell = 256;
  bool tabulate = !array.real && array.columns.empty() && array.patches.empty() &&
                  !array.cells.empty() &&
                  (array.table || array.count <= mostItemsPerCell * std::ssize(array.cells));
  std::vector<rt::Slot> table(tabulate ? array.count : 0);
  if (tabulate && array.table)
    llvm::transform(array.table.getValues<mlir::Attribute>(), table.begin(), ir::toSlot);
  SmallVector<std::pair<int64_t, Value>> computed;
  for (auto &[index, cell] : array.cells) {
    mlir::TypedAttr fixed = cell.written ? splatOf(nodeOf(cell.value)) : nullptr;
    if (fixed && tabulate)
      table[index] = ir::toSlot(fixed);
    else if (cell.written)
      computed.emplace_back(index, nodeOf(cell.value));
  }
  Value items = tabulate ? addTable(table, array.type->item->dtype) : itemsUnderCells(array);
  if (computed.size() <= longestSelectChain || underContract) {
    for (auto [index, node] : computed)
      items = withItem(items, dag.index(index), node);
    return items;
  }
  SmallVector<Value> pieces;
  int64_t next = 0;
  auto keepUpTo = [&](int64_t stop) {
    if (next < stop)
      pieces.push_back(dag.slice(items, 0, dag.index(next), stop - next));
    next = stop + 1;
  };
  for (auto [index, node] : computed) {
    keepUpTo(index);
    pieces.push_back(dag.reshape(node, {1}));
  }
  keepUpTo(array.count);
  return dag.concat(pieces, 0);
}

} // namespace oblea::specializer
