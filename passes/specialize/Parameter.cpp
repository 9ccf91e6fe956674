#include "passes/specialize/Parameter.h"

namespace oblea::specializer {

using ir::MapKind;

/// Equal for an object and its copies. Tensors are related by their memory instead.
static Object *keyOf(Object &object) { return object.storage ? &object : &object.origin(); }

Parameter::~Parameter() {
  for (Storage *storage : watched)
    llvm::erase_if(storage->copied, [&](auto entry) { return entry.second == this; });
}

Result Parameter::copy(const Abstract &value) {
  if (value.kind == Abstract::Data) {
    whole = s.scalars.scalarOf(0, value.type);
    return Abstract::data(sums.emplace_back(addVariable(value.node), &whole.node).first);
  }
  llvm::SetVector<Object *> tensors;
  SmallVector<Object *> containers;
  auto noteTrainable = [&](const std::string &, Object &object) {
    if (!object.is(TypeInfo::Function))
      trainable.insert(keyOf(object));
    if (object.isFloatTensor())
      tensors.insert(&object);
  };
  auto note = [&](const std::string &, Object &object) {
    if (object.isFloatTensor())
      tensors.insert(&object);
    else if (object.holdsObjects() || object.isFloatArray())
      containers.push_back(&object);
  };
  if (!s.trees.walk(value, Trees::Walk::Parameters, noteTrainable))
    return std::nullopt;
  size_t leaves = tensors.size();
  if (!s.trees.walk(value, Trees::Walk::Everything, note) ||
      !copyTensors(tensors.getArrayRef(), leaves, value))
    return std::nullopt;

  whole = mirrorOf(value, false);
  while (!unfilled.empty()) {
    if (!s.budget.checkLimits())
      return std::nullopt;
    auto [mirror, object, frozen] = unfilled.pop_back_val();
    fillMirror(*mirror, *object, frozen);
  }
  copyContainers(containers);
  return copyOf(value);
}

Value Parameter::addVariable(Value source) {
  return ownVariables.emplace_back(dag.variable(source));
}

Abstract Parameter::copyOf(const Abstract &value) {
  Object *copy = value.object ? made.lookup(s.heap.deref(value)) : nullptr;
  return copy ? Abstract::reference(copy) : value;
}

/// Gives the copy's contents.
Value Parameter::copyTensor(Object &tensor, bool isVariable) {
  Value contents = isVariable ? addVariable(s.memory.read(tensor)) : s.memory.read(tensor);
  Object *copy = made[&tensor] = s.heap.newTensor(contents).object;
  copy->layout = tensor.layout;
  copy->variants = tensor.variants;
  copy->readOnly = tensor.readOnly;
  copy->source = &tensor;
  copy->storage->parameter = this;
  SmallVector<Object *> places = Tensors::alternativesOf(*tensor.storage);
  places.push_back(&tensor);
  for (Object *place : places) {
    if (place->storage->copied.empty() || place->storage->copied.back().second != this)
      watched.push_back(place->storage);
    place->storage->copied.emplace_back(place, this);
  }
  return contents;
}

/// The first `leaves` of the tensors are trainable. The others are copied if they lie near those.
bool Parameter::copyTensors(ArrayRef<Object *> tensors, size_t leaves, const Abstract &root) {
  std::optional<std::vector<Cluster>> clusters = s.sharing.clustersOf(tensors, leaves);
  if (!clusters)
    return false;
  for (const Cluster &cluster : *clusters) {
    if (!copyCluster(cluster)) {
      // This finds the same overlap, and has the names to report it by.
      s.trees.leavesOf(root);
      return false;
    }
  }
  for (Object *leaf : tensors.take_front(leaves))
    if (!made.contains(leaf))
      weights[copyTensor(*leaf, true)].mirror = mirrorOf(Abstract::reference(leaf), false).object;
  return true;
}

/// Fails, without a message, if two leaves overlap only in part.
bool Parameter::copyCluster(const Cluster &cluster) {
  const auto &[tensors, regions] = cluster;
  size_t leaves = llvm::count_if(tensors, [&](Object *each) { return trainable.contains(each); });
  if (leaves == 0)
    return true;
  rt::Ownership found = rt::findOwners({regions.data(), leaves});
  if (found.clash)
    return false;
  Cluster &near = neighbourhoods.emplace_back(cluster);
  SmallVector<Value> own;
  for (Object *&tensor : near.tensors) {
    own.push_back(copyTensor(*tensor, true));
    tensor = made[tensor];
    tensor->storage->neighbours = &near;
  }

  // The gradients of a leaf and of its views are the same views of one memory.
  DenseMap<size_t, Object *> memories;
  for (auto [number, owner] : llvm::enumerate(found.owners)) {
    if (owner == number)
      continue;
    const rt::Region &region = regions[owner];
    Object *&memory = memories[owner];
    if (!memory) {
      int64_t length = (region.high() - region.low()) / rt::byteSize(region.type);
      memory = s.heap.newTensor(dag.zeros({length}, s.scalars.typeOf(region.type))).object;
      mirrors[{tensors[owner], false}] = s.sharing.stridedView(*memory, region.low(), region);
    }
    mirrors[{tensors[number], false}] =
        s.sharing.stridedView(*memory, region.low(), regions[number]);
    weights[own[owner]].uses.push_back({own[number], regions[number]});
  }
  for (auto [number, owner] : llvm::enumerate(found.owners)) {
    if (owner != number)
      continue;
    Weight &weight = weights[own[owner]];
    weight.mirror = mirrorOf(Abstract::reference(tensors[owner]), false).object;
    weight.region = regions[owner];
    // What only frozen fields and function values reach may cover any part of any weights.
    for (size_t other = leaves; other < regions.size(); ++other)
      if (rt::overlap(weight.region, regions[other]) &&
          rt::haveSameElements(weight.region, regions[other]) &&
          !rt::mayOverlapItself(weight.region.layout))
        weight.uses.push_back({own[other], regions[other]});
  }
  return true;
}

/// Copies those that are trainable, and those that lead to a copy.
void Parameter::copyContainers(ArrayRef<Object *> containers) {
  auto copy = [&](Object *object) {
    auto [entry, fresh] = made.try_emplace(object);
    if (fresh) {
      entry->second = object->copies.emplace_back(s.heap.newObject(*object->type, object->count));
      entry->second->source = object;
    }
  };
  DenseMap<Object *, SmallVector<Object *, 1>> holders;
  for (Object *object : containers) {
    if (trainable.contains(keyOf(*object)))
      copy(object);
    else
      for (int64_t i = 0; object->holdsObjects() && i < object->count; ++i)
        if (const Abstract &part = s.heap.cellAt(*object, i).value; part.object)
          holders[s.heap.deref(part)].push_back(object);
  }
  for (size_t next = 0; next < made.size(); ++next)
    llvm::for_each(holders.lookup(made.begin()[static_cast<ptrdiff_t>(next)].first), copy);

  for (auto [object, twin] : made) {
    if (object->holdsObjects()) {
      s.budget.bytes += object->count * cellBytes;
      for (int64_t i = 0; i < object->count; ++i)
        twin->cells[i] = {copyOf(s.heap.cellAt(*object, i).value), twin->birth};
    }
    if (!object->storage && trainable.contains(keyOf(*object)))
      addScalarVariables(*twin);
  }
}

void Parameter::addScalarVariables(Object &copy) {
  Object &mirror = *mirrors.lookup({&copy.origin(), false});
  if (copy.isFloatArray()) {
    copy.columns = {addVariable(s.arrayItems.itemsOf(*copy.source))};
    sums.emplace_back(copy.columns[0], mirror.columns.data());
  }
  for (auto [index, field] : llvm::enumerate(copy.type->fields)) {
    if (field.frozen || field.type->isReference() || !rt::isFloat(field.type->dtype))
      continue;
    Value &node = copy.cells[static_cast<int64_t>(index)].value.node;
    node = addVariable(node);
    sums.emplace_back(node, &mirror.cells[static_cast<int64_t>(index)].value.node);
  }
}

/// The gradient's counterpart of a reference, with zeros. What holds no weights is the same in
/// both.
Abstract Parameter::mirrorOf(const Abstract &value, bool frozen) {
  Object *object = value.object ? s.heap.deref(value) : nullptr;
  if (!object ||
      !(object->isFloatTensor() || object->isFloatArray() || object->is(TypeInfo::Instance) ||
        (object->is(TypeInfo::Array) && object->holdsObjects())))
    return value;
  Object *&mirror = mirrors[{keyOf(*object), frozen}];
  if (!mirror && object->storage) {
    mirror =
        s.heap.newTensor(dag.zeros(object->shape(), s.scalars.typeOf(object->type->dtype))).object;
  } else if (!mirror) {
    mirror = s.heap.newObject(*object->type, object->count);
    if (object->isFloatArray())
      mirror->columns = {dag.zeros({object->count}, s.scalars.typeOf(object->type->item->dtype))};
    else
      unfilled.emplace_back(mirror, object, frozen);
  }
  return Abstract::reference(mirror);
}

void Parameter::fillMirror(Object &mirror, Object &object, bool frozen) {
  s.budget.bytes += object.count * cellBytes;
  for (int64_t i = 0; i < object.count; ++i) {
    const TypeInfo &type = object.typeAt(i);
    Abstract part = s.heap.cellAt(object, i).value;
    if (type.isReference())
      part = mirrorOf(part,
                      frozen || (object.is(TypeInfo::Instance) && object.type->fields[i].frozen));
    else if (rt::isFloat(type.dtype))
      part = s.scalars.zeroOf(type);
    mirror.cells[i] = {part, mirror.birth, true};
  }
}

SmallVector<Value> Parameter::variablesOf(Value weight) const {
  SmallVector<Value> found = {weight};
  for (const Use &use : weights.lookup(weight).uses)
    found.push_back(use.variable);
  return found;
}

/// Moves the gradients of a weight's other uses into its own shape. That is the transpose of
/// viewing it as they do, which is the gradient of the views' products with those gradients.
Value Parameter::gatherUses(const Weight &weight, const DenseMap<Value, Value> &gradients) {
  Type element = s.scalars.typeOf(weight.region.type);
  Value probe = dag.variable(dag.zeros(weight.mirror->shape(), element));
  Value total = dag.number(element, 0);
  for (const auto &[variable, region] : weight.uses) {
    Value view =
        s.sharing.overlaid(region, dag.zeros(ir::shapeOf(variable), element), weight.region, probe);
    Value products = dag.map(MapKind::Mul, {view, gradients.lookup(variable)});
    total = dag.map(MapKind::Add, {total, dag.reduceToScalar(ir::ReduceKind::Sum, products)});
  }
  return dag.gradient(total, probe)[0];
}

SmallVector<Value> Parameter::directionsFrom(ArrayRef<std::pair<Value, Value>> leaves) {
  DenseMap<Value, Value> given(leaves.begin(), leaves.end());
  DenseMap<Value, Value> directions;
  auto orZeros = [&](const DenseMap<Value, Value> &known, Value variable) {
    Value direction = known.lookup(variable);
    return direction ? direction : dag.zeros(ir::shapeOf(variable), ir::elementOf(variable));
  };
  for (Value variable : llvm::make_first_range(sums))
    directions[variable] = orZeros(given, variable);
  for (const auto &[variable, weight] : weights) {
    Value own = directions[variable] = orZeros(given, variable);
    for (const Use &use : weight.uses) {
      Value moved =
          s.sharing.overlaid(use.region, orZeros(directions, use.variable), weight.region, own);
      directions[use.variable] = moved;
    }
  }
  return llvm::map_to_vector(ownVariables,
                             [&](Value variable) { return orZeros(directions, variable); });
}

Abstract Parameter::gradient(mlir::ValueRange gradients) {
  DenseMap<Value, Value> byVariable;
  for (auto [variable, gradient] : llvm::zip(ownVariables, gradients))
    byVariable[variable] = gradient;
  for (auto [variable, sum] : sums) {
    Value part = byVariable[variable];
    *sum = splatOf(*sum) ? part : dag.map(MapKind::Add, {*sum, part});
  }
  for (const auto &[variable, weight] : weights) {
    Value sum = byVariable[variable];
    if (!weight.uses.empty())
      sum = dag.map(MapKind::Add, {sum, gatherUses(weight, byVariable)});
    Value &memory = weight.mirror->storage->contents.value.node;
    memory = s.memory.withWritten(*weight.mirror, memory, sum);
  }
  return whole;
}

} // namespace oblea::specializer
