#include "runtime/plan/Signature.h"

#include "runtime/plan/TextWords.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {

size_t Signature::Numbering::placeOf(const void *pointer) const {
  size_t place =
      std::bit_cast<uint64_t>(pointer) * 0x9e3779b97f4a7c15 >> (64 - std::countr_zero(many.size()));
  while (many[place].pointer && many[place].pointer != pointer)
    place = (place + 1) & (many.size() - 1);
  return place;
}

[[gnu::noinline]] void Signature::Numbering::grow() {
  size_t size = many.empty() ? size_t{16} * longestScan : 2 * many.size();
  for (Place place : std::exchange(many, std::vector<Place>(size)))
    if (place.pointer)
      many[placeOf(place.pointer)] = place;
  for (int32_t number = 0; const void *pointer : few.view())
    many[placeOf(pointer)] = {pointer, number++};
}

int32_t Signature::Numbering::find(const void *pointer) const {
  if (!many.empty()) {
    Place place = many[placeOf(pointer)];
    return place.pointer ? place.number : -1;
  }
  auto first = few.view();
  auto hit = std::ranges::find(first, pointer);
  return hit == first.end() ? -1 : static_cast<int32_t>(hit - first.begin());
}

int32_t Signature::Numbering::insert(const void *pointer) {
  if (int32_t known = find(pointer); known >= 0)
    return known;
  if (count < longestScan) {
    few.push(pointer);
    return count++;
  }
  if (2 * static_cast<size_t>(count) >= many.size())
    grow();
  many[placeOf(pointer)] = {pointer, count};
  return count++;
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
