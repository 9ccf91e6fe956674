// What a plan may assume about a call: the structure of the objects that its arguments reach, their
// classes, array lengths, tensor layouts, and which of them are the same. Scalars are not part of
// it.
#pragma once

#include "runtime/object/Object.h"
#include "runtime/system/SmallBuffer.h"

#include <utility>
#include <vector>

namespace oblea::rt {

class Signature {
public:
  /// Adds an argument, which may be null, and everything that it reaches.
  void add(Object *root);

  /// Follows the last `add`. What only long arrays of objects reach is numbered last, or left out,
  /// so that a function which never looks at such an array does not pay for it.
  void finish(bool withLongArrays) {
    shallowCount = found.size();
    if (withLongArrays && skipsSome())
      addLongArrays();
    if (hasForeignMemory && found.size() > 1)
      groupByAddress();
  }

  bool skipsSome() const { return longArrays.size() > 0; }
  /// Whether the object is a long array, or is reached only through one.
  bool needsLongArrays(int32_t number) const {
    return std::cmp_greater_equal(number, shallowCount) || isLong(*objects()[number]);
  }
  /// Lets two objects that the key does not tell apart take each other's places in `objects`.
  void swap(size_t first, size_t second) { std::swap(found[first], found[second]); }

  /// Equal for two calls exactly if their signatures are.
  std::span<const int64_t> key() const { return words.view(); }
  /// Numbered in a fixed order, so equal keys number corresponding objects alike.
  std::span<Object *const> objects() const { return found.view(); }
  /// The number of an object that was added or reached.
  int32_t numberOf(const Object *object) const { return identities.find(object); }
  /// Equal for two tensors that may share memory.
  int32_t memoryOf(int32_t tensor) const;

private:
  /// Numbers pointers in order of appearance; most calls have too few for hashing to pay.
  class Numbering {
  public:
    int32_t find(const void *pointer) const;
    /// The pointer's number, which is a new one if it was not there.
    int32_t insert(const void *pointer);

  private:
    struct Place {
      const void *pointer;
      int32_t number;
    };
    /// Where in `many` the pointer is, or would go.
    size_t placeOf(const void *pointer) const;
    void grow();

    static constexpr int32_t longestScan = 32;
    SmallBuffer<const void *, longestScan> few;
    /// Once there are more than a few: a table of all, which is at most half full.
    std::vector<Place> many;
    int32_t count = 0;
  };

  static bool isLong(const Object &object) {
    constexpr int64_t longestShort = 64;
    return object.type->kind == TypeInfo::Array && object.type->item->isReference() &&
           static_cast<const Array &>(object).count > longestShort;
  }

  void addLongArrays();
  void mention(Object *object);
  void describe(Object *object);
  void groupByAddress();

  SmallBuffer<int64_t, 96> words;
  SmallBuffer<Object *, 16> found;
  SmallBuffer<Array *, 2> longArrays;
  size_t shallowCount = 0;
  Numbering identities;
  Numbering storages;
  bool hasForeignMemory = false;
  bool storagesOverlap = false;
  /// If storages overlap, where each object's group is among the words.
  size_t firstGroup = 0;
};

} // namespace oblea::rt
