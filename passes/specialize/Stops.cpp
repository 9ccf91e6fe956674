#include "passes/specialize/Stops.h"

namespace oblea::specializer {

static bool canHoldFloats(const Object &object) {
  if (object.isFloatTensor() || object.isFloatArray())
    return true;
  auto leadsToFloats = [](const TypeInfo *type) {
    while (type->kind == TypeInfo::Array)
      type = type->item;
    return type->kind == TypeInfo::Instance || type->kind == TypeInfo::Function ||
           (type->kind != TypeInfo::String && rt::isFloat(type->dtype));
  };
  if (object.is(TypeInfo::Array))
    return leadsToFloats(object.type);
  return llvm::any_of(object.type->fields,
                      [&](const rt::Field &field) { return leadsToFloats(field.type); });
}

Result Stops::stop(const Abstract &value) {
  if (value.kind == Abstract::Data)
    return Abstract::data(dag.detach(value.node, mode.noGrad->stop.depth));
  if (value.kind == Abstract::Conflict) {
    // Nothing would stop the gradients of its fields.
    Conflict refused = heap.conflicts[value.slot];
    refused.isStopped |= std::exchange(refused.model, nullptr) != nullptr;
    heap.conflicts.push_back(refused);
    return Abstract{.kind = Abstract::Conflict,
                    .slot = static_cast<int32_t>(heap.conflicts.size() - 1)};
  }
  if (!value.object || !canHoldFloats(*value.object))
    return value;
  Object &object = *heap.deref(value);
  const Storage *storage = object.storage;
  bool isOwn = storage ? storage->contents.birth > mode.noGrad->stop.time &&
                             storage->choices.empty() && !storage->root->source
                       : object.birth > mode.noGrad->stop.time && !object.source;
  if (isOwn) {
    mode.noGrad->escaped.insert(&object);
    return value;
  }
  Object *stopped = storage ? stoppedAlias(object) : stoppedTwin(object);
  return stopped ? Result(Abstract::reference(stopped)) : std::nullopt;
}

Result Stops::forWriteTo(Object &object, const Abstract &value) {
  return mode.noGrad && object.origin().birth < mode.noGrad->stop.time ? stop(value) : value;
}

bool Stops::detachInPlace(Object &fresh) {
  auto detach = [&](Value node) { return dag.detach(node, mode.noGrad->stop.depth); };
  if (Storage *storage = fresh.storage) {
    paths.write(storage->contents,
                Abstract::data(detach(overlays.settle(memory.contentsOf(*storage)))));
    return true;
  }
  if (fresh.isDense())
    fresh.items.value = Abstract::data(detach(fresh.items.value.node));
  if (fresh.stack.rows)
    fresh.stack.rows = detach(fresh.stack.rows);
  for (Value &column : fresh.columns)
    column = detach(column);
  for (Patch &patch : fresh.patches)
    patch.value = stop(patch.value).value_or(patch.value);
  for (Cell &cell : llvm::make_second_range(fresh.cells)) {
    Result stopped = stop(cell.value);
    if (!stopped)
      return false;
    cell.value = *stopped;
  }
  return true;
}

/// Also for each storage that this one is chosen from or is a copy of.
void Stops::startStamping(Storage &storage) {
  SmallVector<Storage *> work = {&storage};
  while (!work.empty()) {
    Storage &next = *work.pop_back_val();
    if (next.stamps.value.node)
      continue;
    next.stamps = {.value = Abstract::data(dag.broadcast(dag.index(0), next.root->shape())),
                   .birth = next.contents.birth,
                   .isStorage = true,
                   .isStamps = true};
    for (Object *side : next.choices)
      work.push_back(side->storage);
    if (Object *source = next.root->source)
      work.push_back(source->storage);
  }
}

Object *Stops::stoppedAlias(Object &tensor) {
  if (isa<mlir::BlockArgument>(memory.contentsOf(*tensor.storage)))
    return &tensor;
  startStamping(*tensor.storage);
  Object *alias = memory.newView(tensor, tensor.shape());
  alias->stopped = {++paths.clock, std::max(mode.noGrad->stop.depth, tensor.stopped.depth)};
  return alias;
}

Object *Stops::stoppedTwin(Object &root) {
  llvm::MapVector<Object *, Object *> twins;
  auto twinOf = [&](Object &object) {
    Object *&twin = twins[&object];
    if (!twin) {
      twin = object.copies.emplace_back(heap.newObject(*object.type, object.count));
      twin->source = &object;
    }
    return twin;
  };
  twinOf(root);
  for (size_t next = 0; next < twins.size(); ++next) {
    auto [object, twin] = twins.begin()[static_cast<ptrdiff_t>(next)];
    if (object->isFloatArray()) {
      twin->columns = {dag.detach(arrayItems.itemsOf(*object), mode.noGrad->stop.depth)};
      continue;
    }
    budget.bytes += object->count * cellBytes;
    for (int64_t i = 0; i < object->count; ++i) {
      if (!budget.checkLimits())
        return nullptr;
      Abstract part = heap.cellAt(*object, i).value;
      bool isContainer = part.object && !part.object->storage && canHoldFloats(*part.object);
      twin->cells[i] = {isContainer ? Abstract::reference(twinOf(*heap.deref(part)))
                                    : stop(part).value_or(part),
                        twin->birth};
    }
  }
  return twins[&root];
}

} // namespace oblea::specializer
