#include "runtime/plan/Signature.h"

#include "runtime/plan/TextWords.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {

int32_t Signature::Numbering::find(const void *pointer) const {
  auto first = few.view();
  if (auto hit = std::ranges::find(first, pointer); hit != first.end())
    return static_cast<int32_t>(hit - first.begin());
  if (many)
    if (auto hit = many->find(pointer); hit != many->end())
      return hit->second;
  return -1;
}

int32_t Signature::Numbering::insert(const void *pointer) {
  if (int32_t known = find(pointer); known >= 0)
    return known;
  if (few.size() < longestScan) {
    few.push(pointer);
    return static_cast<int32_t>(few.size() - 1);
  }
  if (!many)
    many = std::make_unique<std::unordered_map<const void *, int32_t>>();
  return many->emplace(pointer, longestScan + many->size()).first->second;
}

[[gnu::flatten]] void Signature::add(Object *root) {
  size_t next = found.size();
  mention(root);
  for (; next < found.size(); ++next)
    describe(found[next]);
}

void Signature::addLongArrays() {
  for (size_t array = 0; array < longArrays.size(); ++array) {
    size_t next = found.size();
    for (Object *item : longArrays[array]->items<Object *>())
      mention(item);
    for (; next < found.size(); ++next)
      describe(found[next]);
  }
}

void Signature::mention(Object *object) {
  int32_t number = object ? identities.insert(object) : -1;
  words.push(number);
  if (std::cmp_equal(number, found.size()))
    found.push(object);
}

void Signature::describe(Object *object) {
  const TypeInfo &type = *object->type;
  words.push(std::bit_cast<int64_t>(&type));
  if (type.kind == TypeInfo::Tensor) {
    auto *tensor = static_cast<Tensor *>(object);
    const Layout &layout = tensor->layout;
    hasForeignMemory = hasForeignMemory || tensor->storage->giveBack;
    words.push(int64_t{storages.insert(tensor->storage)} << 8 | layout.rank << 1 |
               tensor->readOnly);
    for (int64_t axis = 0; axis < layout.rank; ++axis) {
      words.push(layout.extents[axis]);
      words.push(layout.extents[axis] > 1 ? layout.steps[axis] : 0);
    }
  } else if (type.kind == TypeInfo::Array) {
    auto *array = static_cast<Array *>(object);
    words.push(array->count);
    if (isLong(*array))
      longArrays.push(array);
    else if (type.item->isReference())
      for (Object *item : array->items<Object *>())
        mention(item);
  } else if (type.kind == TypeInfo::String) {
    std::string_view text = static_cast<Array *>(object)->text();
    words.push(isGuardedText(text));
    for (int64_t word = -1; !isGuardedText(text) && word * 8 < std::ssize(text); ++word)
      words.push(wordOfText(text, word));
  }
  for (size_t i = 0; i < type.fields.size(); ++i)
    if (type.fields[i].type->isReference())
      mention(asObject(static_cast<Instance *>(object)->fields()[i]));
}

void Signature::groupByAddress() {
  struct Extent {
    const char *start;
    const Storage *storage;
    size_t number;
  };
  SmallBuffer<Extent, 16> buffer;
  for (size_t i = 0; i < found.size(); ++i)
    if (found[i]->type->kind == TypeInfo::Tensor)
      if (Storage *storage = static_cast<Tensor *>(found[i])->storage; storage->bytes > 0)
        buffer.push({storage->block.data, storage, i});
  std::span extents(buffer.data(), buffer.size());
  std::ranges::sort(extents, {}, &Extent::start);
  auto endOf = [](const Extent &extent) { return extent.start + extent.storage->bytes; };
  auto overlap = [&](const Extent &first, const Extent &second) {
    return first.storage != second.storage && second.start < endOf(first);
  };
  storagesOverlap = std::ranges::adjacent_find(extents, overlap) != extents.end();
  if (!storagesOverlap)
    return;

  // A group goes by its lowest number, which does not depend on the addresses. The byte at which
  // elements start decides whether two tensors' elements can coincide.
  firstGroup = words.size();
  for (size_t i = 0; i < found.size(); ++i)
    words.push(static_cast<int64_t>(i) << 8);
  while (!extents.empty()) {
    size_t count = 1;
    for (const char *end = endOf(extents[0]); count < extents.size() && extents[count].start < end;)
      end = std::max(end, endOf(extents[count++]));
    size_t lowest = std::ranges::min(extents.first(count), {}, &Extent::number).number;
    for (const Extent &extent : extents.first(count))
      words[firstGroup + extent.number] =
          static_cast<int64_t>(lowest) << 8 |
          static_cast<Tensor *>(found[extent.number])->misalignment();
    extents = extents.subspan(count);
  }
}

int32_t Signature::memoryOf(int32_t tensor) const {
  return storagesOverlap ? static_cast<int32_t>(key()[firstGroup + tensor] >> 8)
                         : storages.find(static_cast<Tensor *>(objects()[tensor])->storage);
}

} // namespace oblea::rt
