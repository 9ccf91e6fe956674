// A set of objects, as one bitmap for each stretch of memory that holds any. Objects that were made
// one after the other share a bitmap, so a set of millions stays small and in the cache.
#pragma once

#include "runtime/object/Object.h"

#include <array>
#include <unordered_map>

namespace oblea::rt {

class AddressSet {
public:
  static uintptr_t stretchOf(const Object *object) {
    return reinterpret_cast<uintptr_t>(object) / stretchBytes;
  }

  void insert(const Object *object) {
    bitmaps[stretchOf(object)][placeOf(object) / 64] |= bitOf(object);
  }

  /// Frees nothing, and so may be called from `forEach`.
  void erase(const Object *object) {
    if (auto found = bitmaps.find(stretchOf(object)); found != bitmaps.end())
      found->second[placeOf(object) / 64] &= ~bitOf(object);
  }

  template <typename Visit> void forEach(Visit visit) const {
    for (const auto &[stretch, bitmap] : bitmaps)
      for (size_t word = 0; word < bitmap.size(); ++word)
        for (uint64_t bits = bitmap[word]; bits; bits &= bits - 1)
          visit(reinterpret_cast<Object *>(stretch * stretchBytes +
                                           (word * 64 + std::countr_zero(bits)) * alignof(Object)));
  }

  /// Frees the bitmaps that are empty. Returns whether any object is left.
  bool shrink() {
    std::erase_if(bitmaps, [](const auto &entry) { return entry.second == Bitmap(); });
    return !bitmaps.empty();
  }

private:
  using Bitmap = std::array<uint64_t, 16>;
  static constexpr uintptr_t stretchBytes = sizeof(Bitmap) * 8 * alignof(Object);

  static size_t placeOf(const Object *object) {
    return reinterpret_cast<uintptr_t>(object) % stretchBytes / alignof(Object);
  }
  static uint64_t bitOf(const Object *object) { return uint64_t{1} << placeOf(object) % 64; }

  std::unordered_map<uintptr_t, Bitmap> bitmaps;
};

} // namespace oblea::rt
