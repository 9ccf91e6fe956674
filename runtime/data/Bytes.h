// The contents of a file, in memory from the buffer pool.
#pragma once

#include "runtime/system/BufferPool.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

namespace oblea::rt::data {

class Bytes {
public:
  /// The contents are undefined. Fails with `OutOfMemory`.
  static std::optional<Bytes> allocate(int64_t size) {
    Block block = acquireBlock(size);
    return block.data ? std::optional(Bytes(block, size)) : std::nullopt;
  }

  Bytes(Bytes &&other) noexcept : block(std::exchange(other.block, {})), count(other.count) {}
  Bytes &operator=(Bytes &&other) noexcept {
    std::swap(block, other.block);
    std::swap(count, other.count);
    return *this;
  }
  ~Bytes() {
    if (block.data)
      releaseBlock(block);
  }

  char *data() const { return block.data; }
  int64_t size() const { return count; }
  std::string_view view() const { return {block.data, static_cast<size_t>(count)}; }
  void truncate(int64_t size) { count = std::min(count, size); }

private:
  Bytes(Block block, int64_t count) : block(block), count(count) {}

  Block block;
  int64_t count;
};

} // namespace oblea::rt::data
