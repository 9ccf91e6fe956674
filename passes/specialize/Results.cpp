// What outlives the call: its result, and what it wrote to the objects of its arguments.
#include "passes/specialize/Specializer.h"

#include "llvm/ADT/SetVector.h"

namespace oblea::specializer {

using rt::Node;

class ResultBuilder {
public:
  explicit ResultBuilder(Specializer &specializer)
      : s(specializer), plan(*specializer.trace.plan) {}

  bool build(const Abstract &result, const TypeInfo *type) {
    for (auto [number, check] : llvm::enumerate(s.checks)) {
      s.trace.checks.push_back(check.step);
      output(check.condition, {OutputUse::Check, static_cast<int32_t>(number)});
      for (Value value : check.values)
        output(value, {OutputUse::Check, static_cast<int32_t>(number)});
    }
    bool succeeded = s.gone || describeEffects(result, type);
    s.dag.output(outputs);
    return succeeded;
  }

private:
  bool describeEffects(const Abstract &result, const TypeInfo *type) {
    SmallVector<std::pair<Object *, int64_t>> writes;
    for (auto [number, object] : s.adopted)
      for (auto &[index, cell] : object->cells)
        if (cell.written)
          writes.emplace_back(object, index);
    if (!reach(result) || !llvm::all_of(writes, [&](auto write) {
          return reach(write.first->cells[write.second].value);
        }))
      return false;
    for (size_t next = 0; next < escaping.size(); ++next) {
      Object &object = *escaping[next];
      for (int64_t i = 0; isBuiltFromParts(object) && i < object.count; ++i)
        if (!reach(s.cellAt(object, i).value))
          return false;
    }

    for (Object *object : escaping)
      if (!addObject(*object))
        return false;
    for (Object *object : escaping)
      for (int64_t i = 0; isBuiltFromParts(*object) && i < object->count; ++i) {
        int32_t child = nodeFor(s.cellAt(*object, i).value, object->typeAt(i));
        plan.nodes[numbers[object]].children.push_back(child);
      }
    for (auto [object, index] : writes)
      plan.writes.push_back(
          {object->number, index, nodeFor(object->cells[index].value, object->typeAt(index))});
    if (type)
      plan.result = nodeFor(result, *type);
    for (auto [number, object] : s.adopted)
      if (object->storage && object->modified && object->layout.size() != 0)
        output(s.read(*object),
               {OutputUse::Commit, number, object->layout, s.sharersOf(object->real).vec()});
    return true;
  }

  bool reach(const Abstract &value) {
    if (value.kind < Abstract::Reference || value == Abstract::reference(nullptr))
      return true;
    Object *object = s.deref(value);
    if (object && escaping.insert(object) && object->storage)
      ++holders[object->storage];
    return object != nullptr;
  }

  /// Arrays of scalars, and Vmap's arrays of objects, are filled by kernels instead.
  static bool isBuiltFromParts(const Object &object) {
    if (object.real || !object.is(TypeInfo::Array))
      return !object.real;
    if (object.type->item->isReference())
      return object.columns.empty() || !object.cells.empty();
    return object.columns.empty() &&
           (object.count <= 64 || std::ssize(object.cells) == object.count);
  }

  int32_t add(Node node) {
    plan.nodes.push_back(std::move(node));
    return static_cast<int32_t>(plan.nodes.size() - 1);
  }

  int32_t output(Value value, OutputUse use) {
    outputs.push_back(value);
    return s.trace.outputs.emplace_back(std::move(use)).target;
  }

  int32_t addTensor(Value contents, const TypeInfo &type) {
    return output(contents, {OutputUse::Fill,
                             add({.kind = Node::Tensor,
                                  .type = &type,
                                  .layout = rt::Layout::rowMajor(dims(ir::shapeOf(contents)))})});
  }

  std::optional<int32_t> describeTensor(Object &tensor) {
    Object &root = *tensor.storage->root;
    // If nothing else can see the storage, only the part that this view shows has to exist.
    if (!root.real && holders[tensor.storage] == 1 && !tensor.readOnly)
      return addTensor(s.read(tensor), *tensor.type);
    auto [entry, fresh] = bases.try_emplace(&root);
    if (fresh)
      entry->second = root.real
                          ? add({.kind = Node::Argument, .type = root.type, .index = root.number})
                          : addTensor(s.read(root), *root.type);
    if (&tensor == &root)
      return entry->second;
    if (!tensor.offset.isKnown())
      return Specializer::fault(
          ErrorCode::UnsupportedBody,
          "a view whose position depends on data cannot be returned; return a copy() of it");
    return add({.kind = Node::View,
                .type = tensor.type,
                .index = s.slotOf(tensor.offset),
                .children = {entry->second},
                .layout = tensor.layout,
                .readOnly = tensor.readOnly});
  }

  bool addObject(Object &object) {
    std::optional<int32_t> number;
    if (object.storage) {
      number = describeTensor(object);
    } else if (object.real) {
      number = add({.kind = Node::Argument, .type = object.type, .index = object.number});
    } else if (object.is(TypeInfo::String)) {
      if (std::optional<std::string> text = s.pinText(object.text))
        number = add({.kind = Node::Text, .type = object.type, .text = *text});
    } else if (!object.is(TypeInfo::Array) || isBuiltFromParts(object)) {
      number = add({.kind = object.is(TypeInfo::Array) ? Node::Array : Node::Instance,
                    .type = object.type,
                    .index = object.count});
    } else if (!object.type->item->isReference()) {
      number = output(s.itemsOf(object),
                      {OutputUse::Fill,
                       add({.kind = Node::Array, .type = object.type, .index = object.count})});
    } else {
      number = add({.kind = Node::Batch, .type = object.type, .index = object.count});
      for (Value column : object.columns)
        output(column, {OutputUse::Read, *number});
    }
    numbers[&object] = number.value_or(0);
    return number.has_value();
  }

  int32_t nodeFor(const Abstract &value, const TypeInfo &type) {
    if (value.object)
      return numbers[s.deref(value)];
    if (value.kind == Abstract::Operand)
      return add({.kind = Node::Operand, .type = &type, .index = value.slot});
    mlir::TypedAttr fixed = value.node ? splatOf(value.node) : nullptr;
    if (fixed || !value.node)
      return add(
          {.kind = Node::Constant, .type = &type, .index = fixed ? ir::toSlot(fixed) : value.bits});
    return output(value.node, {OutputUse::Read, add({.kind = Node::Element, .type = &type})});
  }

  Specializer &s;
  rt::Plan &plan;
  SmallVector<Value> outputs;
  llvm::SetVector<Object *> escaping;
  DenseMap<Storage *, int> holders;
  DenseMap<Object *, int32_t> numbers;
  DenseMap<Object *, int32_t> bases;
};

bool buildResults(Specializer &specializer, const Abstract &result, const TypeInfo *type) {
  return ResultBuilder(specializer).build(result, type);
}

} // namespace oblea::specializer
