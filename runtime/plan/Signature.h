// What a plan may assume about a call: the structure of the objects that its arguments reach, their
// classes, array lengths, tensor layouts, and which of them are the same. Scalars are not part of
// it.
#pragma once

#include "runtime/object/Object.h"
#include "runtime/system/SmallBuffer.h"

#include <unordered_map>

namespace oblea::rt {

class Signature {
public:
  /// Adds an argument, which may be null, and everything that it reaches.
  void add(Object *root);

  /// Follows the last `add`.
  void finish() {
    if (hasForeignMemory && found.size() > 1)
      groupByAddress();
  }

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
    static constexpr size_t longestScan = 32;
    SmallBuffer<const void *, longestScan> few;
    std::unique_ptr<std::unordered_map<const void *, int32_t>> many;
  };

  void mention(Object *object);
  void describe(Object *object);
  void groupByAddress();

  SmallBuffer<int64_t, 96> words;
  SmallBuffer<Object *, 16> found;
  Numbering identities;
  Numbering storages;
  bool hasForeignMemory = false;
  bool storagesOverlap = false;
  /// If storages overlap, where each object's group is among the words.
  size_t firstGroup = 0;
};

} // namespace oblea::rt
