// Instances and arrays. Those of the arguments are looked into only as far as the body reads them.
#include "passes/specialize/Specializer.h"
#include "runtime/Tensor.h"

namespace oblea::specializer {

using ir::MapKind;
using rt::Opcode;

/// Up to this many computed items become a chain of selects, which fuses; more are concatenated.
constexpr size_t longestSelectChain = 16;

Object *Specializer::newObject(const TypeInfo &type, int64_t count) {
  Object &object = objects.emplace_back();
  object.type = &type;
  object.birth = ++clock;
  object.count = type.kind == TypeInfo::Array ? count : std::ssize(type.fields);
  return &object;
}

Object *Specializer::newFilled(const TypeInfo &type, Arguments values) {
  Object *object = newObject(type, std::ssize(values));
  for (auto [index, value] : llvm::enumerate(values))
    object->cells[static_cast<int64_t>(index)] = {value, object->birth, true};
  return object;
}

Value Specializer::addInput(rt::Buffer buffer, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                            DType type) {
  buffer.bytes = ir::sizeOf(shape) * rt::byteSize(type);
  if (buffer.kind == rt::Buffer::Argument) {
    rt::Object *real = request.signature.objects()[buffer.where];
    buffer.storage = real->type->kind == TypeInfo::Tensor ? sharersOf(real).front() : buffer.where;
  }
  trace.inputs.push_back(buffer);
  return dag.input(std::ssize(trace.inputs) - 1, shape, strides, typeOf(type));
}

Value Specializer::addTable(ArrayRef<rt::Slot> items, DType type) {
  std::vector<char> &bytes = trace.plan->constants;
  int64_t offset = rt::roundUp(std::ssize(bytes), 8);
  bytes.resize(offset + items.size() * rt::byteSize(type));
  for (auto [index, bits] : llvm::enumerate(items))
    rt::storeScalar(type, &bytes[offset + index * rt::byteSize(type)], bits);
  return addInput({rt::Buffer::Constant, offset}, std::ssize(items), 1, type);
}

Abstract Specializer::adopt(rt::Object *real) {
  if (!real)
    return Abstract::reference(nullptr);
  int32_t number = request.signature.numberOf(real);
  if (auto known = adopted.find(number); known != adopted.end())
    return Abstract::reference(known->second);
  Object *object = nullptr;
  if (real->type->kind == TypeInfo::Tensor) {
    auto *tensor = static_cast<rt::Tensor *>(real);
    const rt::Layout &layout = tensor->layout;
    auto rank = static_cast<size_t>(layout.rank);
    object = newTensor(addInput({rt::Buffer::Argument, number}, {layout.extents.data(), rank},
                                {layout.steps.data(), rank}, tensor->dtype()))
                 .object;
    object->layout = layout;
    object->readOnly = tensor->readOnly;
    object->storage->contents.birth = 0;
  } else {
    object =
        newObject(*real->type,
                  real->type->kind == TypeInfo::Array ? static_cast<rt::Array *>(real)->count : 0);
    if (object->is(TypeInfo::String))
      object->text.pieces = {std::string(static_cast<rt::Array *>(real)->text())};
  }
  object->real = real;
  object->number = number;
  object->birth = 0;
  adopted[number] = object;
  return Abstract::reference(object);
}

Object *Specializer::deref(const Abstract &reference) {
  if (reference.kind == Abstract::Conflict)
    fault(ErrorCode::UnsupportedBody, "the arms of a branch on data left different objects, or "
                                      "tensors of different shapes, here");
  else if (!reference.object)
    rt::failNull("value");
  Object *object = reference.object;
  while (object && object->original)
    object = object->original;
  return object;
}

Abstract Specializer::initialValue(Object &object, int64_t index) {
  const TypeInfo &type = object.typeAt(index);
  if (object.real) {
    bool isArray = object.is(TypeInfo::Array);
    rt::Slot bits = isArray ? static_cast<rt::Array *>(object.real)->at(index)
                            : static_cast<rt::Instance *>(object.real)->fields()[index];
    if (type.isReference())
      return adopt(rt::asObject(bits));
    return fetch(isArray ? rt::Instruction{Opcode::Item, type.dtype, object.number,
                                           slotOf(Abstract::constant(index))}
                         : rt::Instruction{Opcode::Field, type.dtype, object.number, 0, 0, index},
                 bits);
  }
  if (object.table)
    return scalarOf(ir::toSlot(object.table.getValues<mlir::Attribute>()[index]), type.dtype);
  if (object.columns.empty())
    return zeroOf(type);
  auto fields = llvm::map_to_vector(object.columns, [&](Value column) {
    return scalarOf(dag.reshape(dag.slice(column, 0, dag.index(index), 1), {}));
  });
  if (!type.isReference())
    return fields[0];
  Object *item = newFilled(type, fields);
  item->birth = object.birth;
  for (auto &[field, cell] : item->cells)
    cell.birth = object.birth;
  return Abstract::reference(item);
}

Cell &Specializer::cellAt(Object &object, int64_t index) {
  auto found = object.cells.find(index);
  if (found == object.cells.end())
    found = object.cells.emplace(index, Cell{initialValue(object, index), object.birth}).first;
  return found->second;
}

bool Specializer::store(Object &object, int64_t index, const Abstract &value) {
  if (object.birth < fuseStart)
    return rt::fail(ErrorCode::NotFusible,
                    "a fused function cannot write to an object that it did not create; use Jit");
  write(cellAt(object, index), value);
  object.modified = true;
  ++heapVersion;
  return true;
}

Result Specializer::item(Object &array, const Abstract &index) {
  Result at =
      checkIndex(index, array.count, index, "an array of " + Twine(array.count) + " elements");
  if (!at || gone)
    return at;
  const TypeInfo &type = *array.type->item;
  // An operand that only picks a number must not cost a plan per value.
  if (at->kind == Abstract::Operand && array.real && !array.modified && !type.isReference())
    return fetch({Opcode::Item, type.dtype, array.number, at->slot},
                 static_cast<rt::Array *>(array.real)->at(at->bits));
  if (at->kind != Abstract::Constant && !type.isReference() &&
      (!at->isKnown() || rt::isFloat(type.dtype)))
    return scalarOf(dag.reshape(dag.slice(itemsOf(array), 0, nodeOf(*at), 1), {}));
  std::optional<int64_t> position = pin(*at, "the choice of an object");
  return position ? Result(cellAt(array, *position).value) : std::nullopt;
}

bool Specializer::setItem(Object &array, const Abstract &index, const Abstract &value) {
  Result at =
      checkIndex(index, array.count, index, "an array of " + Twine(array.count) + " elements");
  if (!at || gone)
    return at.has_value();
  if (at->isKnown())
    return store(array, pin(*at, "").value_or(0), value);
  for (int64_t i = 0; i < array.count; ++i)
    if (!store(array, i,
               choose(compute(MapKind::Eq, {*at, Abstract::constant(i)}).node, value,
                      cellAt(array, i).value)))
      return false;
  return true;
}

Value Specializer::itemsOf(Object &array) {
  DType type = array.type->item->dtype;
  Shape shape = {array.count};
  SmallVector<std::pair<int64_t, Value>> computed;
  std::vector<rt::Slot> table;
  bool local = !array.real && array.columns.empty();
  if (local && (array.table || !array.cells.empty()))
    table.resize(array.count);
  if (array.table)
    llvm::transform(array.table.getValues<mlir::Attribute>(), table.begin(), ir::toSlot);
  for (auto &[index, cell] : array.cells) {
    mlir::TypedAttr fixed = cell.written ? splatOf(nodeOf(cell.value)) : nullptr;
    if (fixed && local)
      table[index] = ir::toSlot(fixed);
    else if (cell.written)
      computed.emplace_back(index, nodeOf(cell.value));
  }
  if (computed.size() > longestSelectChain && !underContract) {
    SmallVector<Value> pieces;
    for (int64_t i = 0; i < array.count; ++i)
      pieces.push_back(dag.reshape(nodeOf(cellAt(array, i).value), {1}));
    return dag.concat(pieces, 0);
  }
  Value items = array.real      ? addInput({rt::Buffer::Argument, array.number}, shape, 1, type)
                : !local        ? array.columns[0]
                : table.empty() ? dag.zeros(shape, typeOf(type))
                                : addTable(table, type);
  for (auto [index, node] : computed)
    items = dag.select(dag.map(MapKind::Eq, {dag.iota(shape), dag.index(index)}), node, items);
  return items;
}

/// The abstract twin of `rt::forEachLeaf`.
Result Specializer::tree(Arguments arguments, const TypeInfo &result, bool names) {
  SmallVector<Abstract> found;
  DenseSet<Object *> seen;
  std::vector<std::pair<std::string, Abstract>> work = {{"", arguments[0]}};
  while (!work.empty()) {
    auto [name, reference] = std::move(work.back());
    work.pop_back();
    if (reference == Abstract::reference(nullptr))
      continue;
    Object *object = deref(reference);
    if (!object)
      return std::nullopt;
    if (!seen.insert(object).second)
      continue;
    if (object->is(TypeInfo::Tensor) && rt::isFloat(object->type->dtype)) {
      if (!names && object->type->dtype != result.item->dtype) {
        rt::failLeafType(name, object->type->dtype, result.item->dtype);
        return std::nullopt;
      }
      found.push_back(names ? newText({{name}}) : reference);
    }
    bool isArray = object->is(TypeInfo::Array) && object->type->item->isReference();
    for (int64_t i = isArray || object->is(TypeInfo::Instance) ? object->count : 0; i-- > 0;)
      if (isArray || (object->typeAt(i).isReference() && !object->type->fields[i].frozen))
        work.emplace_back((name.empty() ? "" : name + ".") +
                              (isArray ? std::to_string(i) : object->type->fields[i].name),
                          cellAt(*object, i).value);
  }
  return Abstract::reference(newFilled(result, found));
}

} // namespace oblea::specializer
