#include "passes/specialize/Arrays.h"

namespace oblea::specializer {

using ir::MapKind;

static Result checkIndex(Checks &checking, const Object &array, const Abstract &index) {
  return checking.checkIndex(index, Abstract::constant(array.count), index, [&] {
    return Text{{"an array of " + std::to_string(array.count) + " elements"}};
  });
}

/// Up to this many computed items become a chain of selects, which fuses; more are concatenated.
constexpr size_t longestSelectChain = 16;
/// The prologue looks an integer up by comparing its index with at most this many.
constexpr int64_t longestLookup = 256;
/// Each later read of the array pays for every patch.
constexpr size_t mostPatches = 32;

Result Arrays::newArray(ir::NewArrayOp op, const Abstract &length) {
  constexpr int64_t longestArray = int64_t{1} << 44;
  std::optional<int64_t> count = scalars.pin(length, "an array's length");
  if (!count)
    return std::nullopt;
  if (*count < 0)
    return fault(ErrorCode::Index, "an array cannot have " + Twine(*count) + " elements");
  if (*count > longestArray)
    return fault(ErrorCode::OutOfMemory, "cannot allocate " + Twine(*count) + " array elements");
  Object *array = heap.newObject(program.typeOf(op.getType()), *count);
  array->table = dyn_cast_or_null<mlir::DenseElementsAttr>(op.getItemsAttr());
  // Objects are always visited one by one.
  if (array->type->item->isReference())
    budget.bytes += *count * cellBytes;
  return budget.checkLimits() ? Result(Abstract::reference(array)) : std::nullopt;
}

Result Arrays::item(Object &array, const Abstract &index) {
  Result at = checkIndex(checking, array, index);
  if (!at || paths.gone)
    return at;
  const TypeInfo &type = *array.type->item;
  if (array.isDense())
    return scalars.scalarOf(heap.itemAt(array, *at));
  if (at->kind != Abstract::Constant && !type.isReference()) {
    if (at->isKnown() && array.real && !array.modified)
      return lookUp(array, *at);
    if (!at->isKnown() || rt::isFloat(type.dtype) || !array.columns.empty())
      return scalars.scalarOf(
          dag.reshape(dag.slice(itemsOf(array), 0, scalars.nodeOf(*at), 1), {}));
    if ((array.table ? array.count : std::ssize(array.cells)) <= longestLookup)
      return lookUp(array, *at);
  }
  if (!at->isKnown() && type.kind == TypeInfo::Tensor && mode.round &&
      array.birth < mode.round->start)
    return mode.round->readItem(array, *at);
  if (picks.postpone(array, *at))
    return heap.cellAt(array, at->bits).value;
  std::optional<int64_t> position = scalars.pin(*at, "the choice of an object");
  return position ? Result(heap.cellAt(array, *position).value) : std::nullopt;
}

bool Arrays::setItem(Object &array, const Abstract &index, const Abstract &value) {
  Result at = checkIndex(checking, array, index);
  if (!at || paths.gone)
    return at.has_value();
  if (array.isDense() && !array.source && array.copies.empty()) {
    if (!heap.prepareChange(array))
      return false;
    heap.setItemAt(array, *at, value);
    return true;
  }
  if (mode.round && array.birth < mode.round->start &&
      (array.type->item->isReference() ? !at->isKnown() : at->kind != Abstract::Constant))
    return setInRound(array, *at, value);
  bool patchable = !array.isDense() && !array.type->item->isReference() &&
                   array.patches.size() < mostPatches && array.birth >= mode.batchStart &&
                   !array.source && array.copies.empty();
  if (at->isKnown() &&
      !(at->kind == Abstract::Operand && patchable && std::ssize(array.cells) <= longestLookup))
    return heap.store(array, scalars.pin(*at, "").value_or(0), value);
  if (patchable)
    return patch(array, *at, value);
  if (array.birth < mode.batchStart)
    return rt::fail(ErrorCode::UnsupportedBody, "items that write to an array cannot run at once");
  for (int64_t i = 0; i < array.count; ++i)
    if (!budget.checkLimits() ||
        !heap.store(array, i,
                    joins.choose(scalars.compute(MapKind::Eq, {*at, Abstract::constant(i)}).node,
                                 value, heap.cellAt(array, i).value)))
      return false;
  return true;
}

bool Arrays::setInRound(Object &array, const Abstract &index, const Abstract &value) {
  if (!heap.prepareChange(array))
    return false;
  if (!array.type->item->isReference()) {
    mode.round->arrays.insert(&array);
    return rt::fail(
        ErrorCode::UnsupportedBody,
        "it writes to an array that is differentiated, or that a branch around it has changed");
  }
  if (paths.current || !value.object || !value.object->storage)
    return rt::fail(ErrorCode::UnsupportedBody, "it stores different objects in an array");
  mode.round->stored.push_back({&array, index, heap.deref(value)});
  return true;
}

bool Arrays::makeDense(Object &array) {
  if (array.isDense())
    return !array.source && array.copies.empty();
  auto hasSaved = [&](const std::unique_ptr<Fork> &waiting) {
    return llvm::any_of(llvm::make_second_range(array.cells),
                        [&](Cell &cell) { return waiting->saved.contains(&cell); });
  };
  if (array.source || !array.copies.empty() || array.birth < mode.batchStart ||
      llvm::any_of(paths.forks, hasSaved))
    return false;
  array.items.birth = array.birth;
  paths.writeForAll(array.items, Abstract::data(itemsOf(array)));
  return true;
}

Value Arrays::itemsOf(Object &array) {
  if (array.isDense())
    return array.items.value.node;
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
    mlir::TypedAttr fixed = cell.written ? splatOf(scalars.nodeOf(cell.value)) : nullptr;
    if (fixed && tabulate)
      table[index] = ir::toSlot(fixed);
    else if (cell.written)
      computed.emplace_back(index, scalars.nodeOf(cell.value));
  }
  Value items = tabulate ? heap.addTable(table, array.type->item->dtype) : itemsUnderCells(array);
  if (computed.size() <= longestSelectChain || mode.underContract) {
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

Abstract Arrays::lookUp(Object &array, const Abstract &index) {
  const TypeInfo &type = *array.type->item;
  Abstract value = array.real
                       ? scalars.fetch({rt::Opcode::Item, type.dtype, array.number, index.slot},
                                       static_cast<rt::Array *>(array.real)->at(index.bits))
                       : scalars.zeroOf(type);
  for (int64_t i = 0; array.table && i < array.count; ++i)
    value = scalars.ifSame(index, Abstract::constant(i), heap.initialValue(array, i), value);
  for (const Patch &patch : array.patches)
    value = scalars.ifSame(index, patch.index, patch.value, value);
  for (auto &[position, cell] : array.cells)
    if (cell.written)
      value = scalars.ifSame(index, Abstract::constant(position), cell.value, value);
  return value;
}

bool Arrays::patch(Object &array, const Abstract &index, const Abstract &value) {
  if (!heap.prepareChange(array))
    return false;
  std::erase_if(array.cells, [](const auto &entry) { return !entry.second.written; });
  for (auto &[position, cell] : array.cells)
    paths.write(cell, scalars.ifSame(index, Abstract::constant(position), value, cell.value));
  Abstract everywhere = value;
  if (paths.current)
    everywhere =
        joins.choose(paths.current, value,
                     scalars.scalarOf(dag.reshape(
                         dag.slice(itemsUnderCells(array), 0, scalars.nodeOf(index), 1), {})));
  array.patches.push_back({index, everywhere});
  budget.bytes += 2 * sizeof(Patch);
  return true;
}

Value Arrays::itemsUnderCells(Object &array) {
  DType type = array.type->item->dtype;
  Shape shape = {array.count};
  Value items;
  if (array.real) {
    items = heap.addInput(array.number, shape, 1, type);
  } else if (array.table) {
    items = heap.addTable(llvm::map_to_vector(array.table.getValues<mlir::Attribute>(), ir::toSlot),
                          type);
  } else {
    items = array.columns.empty() ? dag.zeros(shape, scalars.typeOf(type)) : array.columns[0];
  }
  for (const Patch &patch : array.patches)
    items = withItem(items, scalars.nodeOf(patch.index), scalars.nodeOf(patch.value));
  return items;
}

Value Arrays::withItem(Value items, Value index, Value item) {
  return dag.select(dag.map(MapKind::Eq, {dag.iota(ir::shapeOf(items)), index}), item, items);
}

} // namespace oblea::specializer
