#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>

namespace oblea::rt {

/// A growable array of trivial values that stays on the stack while it is short. New elements are
/// not initialized. (LLVM's `SmallVector` would do, but the runtime does not link LLVM.)
template <typename T, size_t Inline> class SmallBuffer {
public:
  explicit SmallBuffer(size_t count = 0) { resize(count); }
  SmallBuffer(const SmallBuffer &) = delete;
  SmallBuffer &operator=(const SmallBuffer &) = delete;

  void resize(size_t count) {
    if (count > capacity) {
      capacity = count * 2;
      auto larger = std::make_unique_for_overwrite<T[]>(capacity);
      std::copy_n(items, length, larger.get());
      spilled = std::move(larger);
      items = spilled.get();
    }
    length = count;
  }

  void push(T value) {
    resize(length + 1);
    items[length - 1] = value;
  }

  size_t size() const { return length; }
  T *data() { return items; }
  T &operator[](size_t index) { return items[index]; }
  std::span<const T> view() const { return {items, length}; }

private:
  std::array<T, Inline> local;
  std::unique_ptr<T[]> spilled;
  T *items = local.data();
  size_t length = 0;
  size_t capacity = Inline;
};

} // namespace oblea::rt
