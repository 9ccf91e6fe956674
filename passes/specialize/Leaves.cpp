#include "passes/specialize/Leaves.h"

namespace oblea::specializer {
namespace {

bool isNull(const Abstract &value) { return value == Abstract::reference(nullptr); }

/// The object, or one like which all are that data chooses between. Fails with null.
Object *sampleOf(Specializer &s, const Abstract &value) {
  Object *model = s.heap.modelOf(value);
  return model ? model : s.heap.deref(value);
}

bool isArrayOfScalars(const TypeInfo &type) {
  return type.kind == TypeInfo::Array && !type.item->isReference();
}

class Mapper {
public:
  Mapper(Specializer &s, llvm::function_ref<Result(const Leaf &)> replace,
         llvm::function_ref<bool(Object &)> isKept)
      : s(s), replace(replace), isKept(isKept) {}

  Result map(const Abstract &value, const TypeInfo &type) {
    if (value.kind < Abstract::Reference)
      return replace({value, s.scalars.nodeOf(value), type});
    if (isNull(value))
      return value;
    Object *object = sampleOf(s, value);
    if (!object || !rt::checkStack() || !s.budget.checkLimits())
      return std::nullopt;
    bool isOne = value.kind == Abstract::Reference;
    if ((isOne && isKept && isKept(*object)) || object->is(TypeInfo::String) ||
        object->is(TypeInfo::Function))
      return value;
    if (auto known = made.find({object, &type}); isOne && known != made.end())
      return known->second;
    if (object->storage || isArrayOfScalars(type)) {
      Value node = nodeOfLeaf(s, value);
      Result leaf = node ? replace({value, node, type}) : std::nullopt;
      if (leaf && isOne)
        made[{object, &type}] = *leaf;
      return leaf;
    }
    // An object keeps its class, which may be a subclass of the type's.
    bool keepsClass = object->is(TypeInfo::Instance) &&
                      llvm::is_contained(object->type->supertypes, type.supertypes.front());
    Object &copy = *s.heap.newObject(keepsClass ? *object->type : type, object->count);
    if (isOne)
      made[{object, &type}] = Abstract::reference(&copy);
    s.budget.bytes += object->count * cellBytes;
    for (int64_t i = 0; i < object->count; ++i) {
      Result part = partOf(s, value, i);
      part = part ? map(*part, copy.typeAt(i)) : part;
      if (!part)
        return std::nullopt;
      copy.cells[i] = {*part, copy.birth, true};
    }
    return Abstract::reference(&copy);
  }

private:
  Specializer &s;
  llvm::function_ref<Result(const Leaf &)> replace;
  llvm::function_ref<bool(Object &)> isKept;
  DenseMap<std::pair<Object *, const TypeInfo *>, Abstract> made;
};

struct Pairing {
  bool pair(const Abstract &value, const Abstract &other) {
    if (isNull(value) || isNull(other))
      return true;
    if (value.kind < Abstract::Reference)
      return pairLeaves(value, other);
    Object *object = sampleOf(s, value);
    Object *twin = object ? sampleOf(s, other) : nullptr;
    if (!twin || !rt::checkStack() || !s.budget.checkLimits())
      return false;
    if (object->storage || isArrayOfScalars(*object->type))
      return pairLeaves(value, other);
    if (object->is(TypeInfo::String) || object->is(TypeInfo::Function) ||
        !seen.insert({object, twin}).second)
      return true;
    if (object->type != twin->type)
      return differ("a " + twin->type->name, "a " + object->type->name);
    if (object->count != twin->count)
      return differ(Twine(twin->count) + " items", Twine(object->count) + " items");
    for (int64_t i = 0; i < object->count; ++i) {
      Result part = partOf(s, value, i);
      Result otherPart = part ? partOf(s, other, i) : part;
      if (!otherPart || !pair(*part, *otherPart))
        return false;
    }
    return true;
  }

  bool pairLeaves(const Abstract &value, const Abstract &other) {
    Value node = nodeOfLeaf(s, value);
    Value twin = node ? nodeOfLeaf(s, other) : node;
    if (!twin || ir::elementOf(node).isInteger())
      return static_cast<bool>(twin);
    if (ir::shapeOf(node) != ir::shapeOf(twin))
      return differ("shape " + rt::toString(dims(ir::shapeOf(twin))),
                    "shape " + rt::toString(dims(ir::shapeOf(node))));
    pairs.emplace_back(node, twin);
    return true;
  }

  bool differ(const Twine &found, const Twine &wanted) const {
    return rt::fail(ErrorCode::Shape,
                    (otherName + " has " + found + " where " + name + " has " + wanted).str());
  }

  Specializer &s;
  StringRef name;
  StringRef otherName;
  LeafPairs pairs = {};
  DenseSet<std::pair<Object *, Object *>> seen = {};
};

} // namespace

Result partOf(Specializer &s, const Abstract &object, int64_t index) {
  auto read = [&](Object &side) -> Result { return s.heap.cellAt(side, index).value; };
  if (object.kind == Abstract::Conflict && s.heap.modelOf(object))
    return s.choices.read(object, read);
  Object *only = s.heap.deref(object);
  return only ? read(*only) : std::nullopt;
}

Value nodeOfLeaf(Specializer &s, const Abstract &value) {
  Object *array = value.kind >= Abstract::Reference ? s.heap.modelOf(value) : nullptr;
  if (!array)
    return s.memory.read(value);
  if (value.kind == Abstract::Reference)
    return s.arrayItems.itemsOf(*array);
  Result chosen = s.choices.read(
      value, [&](Object &side) -> Result { return s.heap.newTensor(s.arrayItems.itemsOf(side)); });
  return chosen ? s.memory.read(*chosen) : Value();
}

Abstract leafOf(Specializer &s, Value node, const TypeInfo &type) {
  if (!type.isReference())
    return s.scalars.scalarOf(node);
  if (type.kind == TypeInfo::Tensor)
    return s.heap.newTensor(node);
  Object *array = s.heap.newObject(type, ir::sizeOf(node));
  array->columns = {node};
  return Abstract::reference(array);
}

Result mapLeaves(Specializer &s, const Abstract &value, const TypeInfo &type,
                 llvm::function_ref<Result(const Leaf &)> replace,
                 llvm::function_ref<bool(Object &)> isKept) {
  return Mapper(s, replace, isKept).map(value, type);
}

Result mapFloats(Specializer &s, const Abstract &value, const TypeInfo &type,
                 llvm::function_ref<Value(Value)> replace) {
  return mapLeaves(s, value, type, [&](const Leaf &leaf) -> Result {
    return leaf.isFloat() ? leafOf(s, replace(leaf.node), leaf.wanted) : leaf.value;
  });
}

std::optional<SmallVector<Value>> floatsOf(Specializer &s, const Abstract &value,
                                           const TypeInfo &type) {
  SmallVector<Value> nodes;
  if (!mapFloats(s, value, type, [&](Value node) { return nodes.emplace_back(node); }))
    return std::nullopt;
  return nodes;
}

std::optional<LeafPairs> pairFloats(Specializer &s, const Abstract &value, const Abstract &other,
                                    StringRef name, StringRef otherName) {
  Pairing pairing{s, name, otherName};
  return pairing.pair(value, other) ? std::optional(pairing.pairs) : std::nullopt;
}

} // namespace oblea::specializer
