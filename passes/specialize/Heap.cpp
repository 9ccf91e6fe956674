#include "passes/specialize/Heap.h"

#include "runtime/builtins/Builtins.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::specializer {

using rt::Opcode;

Object *Heap::newObject(const TypeInfo &type, int64_t count) {
  Object &object = objects.emplace_back();
  budget.bytes += sizeof(Object) + entryOverhead;
  object.type = &type;
  object.birth = ++paths.clock;
  object.count = type.kind == TypeInfo::Array ? count : std::ssize(type.fields);
  return &object;
}

Object *Heap::newFilled(const TypeInfo &type, Arguments values) {
  Object *object = newObject(type, std::ssize(values));
  budget.bytes += values.size() * cellBytes;
  for (auto [index, value] : llvm::enumerate(values))
    object->cells[static_cast<int64_t>(index)] = {value, object->birth, true};
  return object;
}

Abstract Heap::newTensor(Value contents) {
  Object *tensor = newObject(rt::tensorType(ir::toDType(ir::elementOf(contents))));
  tensor->layout = rt::Layout::rowMajor(dims(ir::shapeOf(contents)));
  budget.bytes += sizeof(Storage);
  tensor->storage = &storages.emplace_back(
      Storage{{Abstract::data(contents), tensor->birth, false, true}, tensor});
  return Abstract::reference(tensor);
}

Abstract Heap::adopt(rt::Object *real) {
  if (!real)
    return Abstract::reference(nullptr);
  int32_t number = request.signature.numberOf(real);
  if (auto known = adopted.find(number); known != adopted.end()) {
    known->second->isReachedTwice = true;
    return Abstract::reference(known->second);
  }
  request.readsLongArrays = request.readsLongArrays || request.signature.needsLongArrays(number);
  Object *object = nullptr;
  if (real->type->kind == TypeInfo::Tensor) {
    auto *tensor = static_cast<rt::Tensor *>(real);
    const rt::Layout &layout = tensor->layout;
    auto rank = static_cast<size_t>(layout.rank);
    object = newTensor(addInput(number, {layout.extents.data(), rank}, {layout.steps.data(), rank},
                                tensor->dtype()))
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

Object *Heap::deref(const Abstract &reference) {
  if (reference.kind == Abstract::Conflict)
    failConflict(conflicts[reference.slot]);
  else if (!reference.object)
    rt::failNull("value");
  Object *object = reference.object;
  while (object && object->original)
    object = object->original;
  return object;
}

Object *Heap::modelOf(const Abstract &value) {
  if (value.kind == Abstract::Conflict)
    return conflicts[value.slot].model;
  Object *object = value.object;
  return object && !object->storage && !object->is(TypeInfo::String) ? deref(value) : nullptr;
}

Object *Heap::newStandIn(Value contents, Operation *loop) {
  Object *tensor = newTensor(contents).object;
  tensor->standsInFor = tensor->storage->sealedBy = loop;
  return tensor;
}

bool Heap::checkIdentity(Object &object, StringRef use) {
  Operation *loop = object.storage ? object.storage->root->standsInFor : nullptr;
  if (loop)
    blame(mode, loop, use);
  return !loop;
}

void Heap::close(Object &tensor) {
  if (!tensor.isOpen() || mode.placeToClose)
    return;
  mode.placeToClose = tensor.openedAt;
  SmallVector<Operation *> calls = callStack.calls();
  mode.closingLine = calls.empty() ? 0 : ir::siteOf(calls.front()).line;
}

Value Heap::itemAt(Object &array, const Abstract &index) {
  return dag.reshape(dag.slice(array.items.value.node, 0, scalars.nodeOf(index), 1), {});
}

void Heap::setItemAt(Object &array, const Abstract &index, const Abstract &value) {
  Value item = scalars.nodeOf(value);
  Window window(dag.reshape(
      paths.current ? dag.select(paths.current, item, itemAt(array, index)) : item, {1}));
  window.starts[0] = scalars.nodeOf(index);
  paths.writeForAll(array.items, Abstract::data(window.writeInto(dag, array.items.value.node)));
}

Cell &Heap::cellAt(Object &object, int64_t index) {
  ++object.reads;
  if (object.isDense()) {
    budget.bytes += cellBytes;
    return snapshots.emplace_back(scalars.scalarOf(itemAt(object, Abstract::constant(index))));
  }
  if (auto found = object.cells.find(index); found != object.cells.end())
    return found->second;
  Abstract value = initialValue(object, index);
  for (const Patch &patch : object.patches)
    value = scalars.ifSame(patch.index, Abstract::constant(index), patch.value, value);
  budget.bytes += cellBytes;
  return object.cells[index] = {value, object.birth};
}

Abstract Heap::initialValue(Object &object, int64_t index) {
  const TypeInfo &type = object.typeAt(index);
  if (const Stack &stack = object.stack; stack.holds(index)) {
    Object *row =
        newStandIn(dag.reshape(dag.slice(stack.rows, 0, dag.index(index - stack.first), 1),
                               ir::shapeOf(stack.rows).drop_front()),
                   stack.loop);
    row->birth = row->storage->contents.birth = object.birth;
    return Abstract::reference(row);
  }
  if (object.real) {
    bool isArray = object.is(TypeInfo::Array);
    rt::Slot bits = isArray ? static_cast<rt::Array *>(object.real)->at(index)
                            : static_cast<rt::Instance *>(object.real)->fields()[index];
    if (type.isReference())
      return adopt(rt::asObject(bits));
    return scalars.fetch(
        isArray ? rt::Instruction{Opcode::Item, type.dtype, object.number,
                                  scalars.slotOf(Abstract::constant(index))}
                : rt::Instruction{Opcode::Field, type.dtype, object.number, 0, 0, index},
        bits);
  }
  if (object.table)
    return scalars.scalarOf(ir::toSlot(object.table.getValues<mlir::Attribute>()[index]),
                            type.dtype);
  if (object.columns.empty())
    return scalars.zeroOf(type);
  auto fields = llvm::map_to_vector(object.columns, [&](Value column) {
    return scalars.scalarOf(dag.reshape(dag.slice(column, 0, dag.index(index), 1), {}));
  });
  if (!type.isReference())
    return fields[0];
  Object *item = newFilled(type, fields);
  item->birth = object.birth;
  for (auto &[field, cell] : item->cells)
    cell.birth = object.birth;
  return Abstract::reference(item);
}

std::optional<Shape> Heap::pinAll(const Abstract &array, StringRef use) {
  Object *items = deref(array);
  if (!items)
    return std::nullopt;
  Shape values;
  // Anything longer than a list of axes is refused by whoever asked, so do not unroll it.
  for (int64_t i = 0; i < std::min<int64_t>(items->count, 64); ++i) {
    std::optional<int64_t> value = scalars.pin(cellAt(*items, i).value, use);
    if (!value)
      return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

bool Heap::prepareChange(Object &object) {
  if (object.birth < mode.fuseStart) {
    refuse(Fusibility::ofWrite(object.is(TypeInfo::Array)));
    return false;
  }
  paths.oldestWrite = std::min(paths.oldestWrite, object.birth);
  object.modified = true;
  ++paths.heapVersion;
  return true;
}

bool Heap::store(Object &object, int64_t index, const Abstract &value) {
  SmallVector<Object *> twins = {&object.origin()};
  while (!twins.empty()) {
    Object &twin = *twins.pop_back_val();
    if (!prepareChange(twin))
      return false;
    if (twin.isDense())
      setItemAt(twin, Abstract::constant(index), value);
    else
      paths.write(cellAt(twin, index), value);
    twins.append(twin.copies);
  }
  return true;
}

ArrayRef<int32_t> Heap::sharersOf(rt::Object *tensor) {
  if (tensorsByStorage.empty())
    for (auto [number, real] : llvm::enumerate(request.signature.objects()))
      if (real->type->kind == TypeInfo::Tensor)
        tensorsByStorage[request.signature.memoryOf(static_cast<int32_t>(number))].push_back(
            static_cast<int32_t>(number));
  return tensorsByStorage[request.signature.memoryOf(request.signature.numberOf(tensor))];
}

Value Heap::addInput(int32_t number, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                     DType type) {
  rt::Object *real = request.signature.objects()[number];
  return dag.argument(number, shape, strides, scalars.typeOf(type),
                      real->type->kind == TypeInfo::Tensor ? sharersOf(real).front() : number);
}

Value Heap::addTable(ArrayRef<rt::Slot> items, DType type) {
  budget.bytes += 2 * items.size() * rt::byteSize(type);
  return dag.table(items, std::ssize(items), scalars.typeOf(type));
}

void Heap::failConflict(const Conflict &conflict) {
  Operation *branch = conflict.branch;
  Object *yes = conflict.yes.object;
  Object *no = conflict.no.object;
  for (Object *side : {yes, no})
    if (side)
      close(*side);
  rt::Site site = ir::siteOf(branch);
  bool areAlike = conflict.model || conflict.isStopped;
  std::string what = yes && no && yes->storage && no->storage
                         ? "tensors of shapes " + rt::toString(yes->layout.shape()) + " and " +
                               rt::toString(no->layout.shape())
                         : "different objects";
  fault(ErrorCode::UnsupportedBody,
        "data chooses between " + what + " on line " + Twine(site.line) +
            (areAlike ? "; such a choice can be read, written and returned, but not used here"
                      : "; a transformed function can select only numbers, tensors of one "
                        "shape, and objects of one class"));
  // A result or a field is needed when the body has ended, so there is no use to point at.
  if (!callStack.frame)
    rt::addFrame(site);
}

} // namespace oblea::specializer
