#include "runtime/exported/Snapshot.h"

#include <algorithm>
#include <map>

namespace oblea::rt::exported {
namespace {

const TypeInfo &typeOfSlot(const TypeInfo &holder, size_t slot) {
  return holder.kind == TypeInfo::Array ? *holder.item : *holder.fields[slot].type;
}

Object *newEmpty(const Snapshot::Item &item, std::span<const Ref<Tensor>> memories) {
  switch (item.type->kind) {
  case TypeInfo::String:
    return newString(item.text);
  case TypeInfo::Array:
    return newArray(*item.type, std::ssize(item.slots));
  case TypeInfo::Tensor: {
    Tensor *view = newView(*memories[item.memory], item.layout, item.offset, item.readOnly);
    if (view)
      view->type = item.type;
    return view;
  }
  default:
    return newInstance(*item.type);
  }
}

} // namespace

Snapshot takeSnapshot(std::span<Object *const> objects, const std::set<const Storage *> &leftOut) {
  std::map<const Object *, Slot> numbers = {{nullptr, -1}};
  for (size_t i = 0; i < objects.size(); ++i)
    numbers[objects[i]] = static_cast<Slot>(i);
  Snapshot snapshot;
  std::map<const Storage *, int64_t> memories;
  for (Object *object : objects) {
    const TypeInfo &type = *object->type;
    Snapshot::Item &item = snapshot.items.emplace_back(Snapshot::Item{&type});
    if (type.kind == TypeInfo::Tensor) {
      const auto &tensor = *static_cast<Tensor *>(object);
      const Storage &storage = *tensor.storage;
      auto [known, isNew] = memories.try_emplace(&storage, std::ssize(memories));
      if (isNew)
        snapshot.memories.push_back(
            {storage.bytes,
             std::string(std::string_view(storage.block.data,
                                          leftOut.contains(&storage) ? 0 : storage.bytes))});
      item.memory = known->second;
      item.offset = tensor.data - storage.block.data;
      item.layout = tensor.layout;
      item.readOnly = tensor.readOnly;
    } else if (type.kind == TypeInfo::String) {
      item.text = static_cast<Array *>(object)->text();
    } else if (type.kind == TypeInfo::Array) {
      for (int64_t i = 0; i < static_cast<Array *>(object)->count; ++i)
        item.slots.push_back(static_cast<Array *>(object)->at(i));
    } else {
      Slot *fields = static_cast<Instance *>(object)->fields();
      item.slots.assign(fields, fields + type.fields.size());
    }
    for (size_t i = 0; i < item.slots.size(); ++i)
      if (typeOfSlot(type, i).isReference())
        item.slots[i] = numbers.at(asObject(item.slots[i]));
  }
  return snapshot;
}

std::optional<std::vector<Ref<Object>>> restore(const Snapshot &snapshot) {
  std::vector<Ref<Tensor>> memories;
  for (const Snapshot::Memory &memory : snapshot.memories) {
    if (!memories.emplace_back(newTensor(DType::UInt8, Layout::rowMajor({&memory.bytes, 1}))))
      return std::nullopt;
    std::ranges::copy(memory.contents, memories.back()->data);
  }
  std::vector<Ref<Object>> objects;
  for (const Snapshot::Item &item : snapshot.items)
    if (!objects.emplace_back(newEmpty(item, memories)))
      return std::nullopt;
  for (size_t number = 0; number < objects.size(); ++number) {
    const Snapshot::Item &item = snapshot.items[number];
    for (size_t i = 0; i < item.slots.size(); ++i) {
      Slot value = item.slots[i];
      if (typeOfSlot(*item.type, i).isReference()) {
        value = value < 0 ? 0 : asSlot(objects[value].get());
        retain(asObject(value));
      }
      if (item.type->kind == TypeInfo::Array)
        static_cast<Array *>(objects[number].get())->initialize(static_cast<int64_t>(i), value);
      else
        static_cast<Instance *>(objects[number].get())->fields()[i] = value;
    }
  }
  return objects;
}

} // namespace oblea::rt::exported
