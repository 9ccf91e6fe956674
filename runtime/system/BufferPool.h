// Memory for tensors and workspaces. Large blocks are kept for reuse, because faulting in fresh
// pages costs more than the arithmetic on them.
#pragma once

#include <cstdint>

namespace oblea::rt {

struct Block {
  /// Aligned to `blockAlignment`.
  char *data = nullptr;
  void *base = nullptr;
  int64_t capacity = 0;
};

constexpr int64_t blockAlignment = 256;
/// The most memory that the pool holds on to while nothing uses it.
constexpr int64_t pooledBytesLimit = int64_t{1} << 30;

constexpr int64_t roundUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }
constexpr int64_t divideUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }

/// A block that is `Reserved` may never be touched, so it need not fit in memory.
enum class Need : uint8_t { Memory, Reserved };

/// The contents are undefined. Fails with a null `data`.
Block acquireBlock(int64_t bytes, Need need = Need::Memory);
void releaseBlock(Block block);
/// Gives the blocks that are kept for reuse back to the system.
void freeIdleBlocks();
int64_t pooledBytes();

/// A block for the length of a scope.
class ScopedBlock {
public:
  explicit ScopedBlock(int64_t bytes) : needed(bytes > 0) {
    if (needed)
      block = acquireBlock(bytes);
  }
  ScopedBlock(const ScopedBlock &) = delete;
  ScopedBlock &operator=(const ScopedBlock &) = delete;
  ~ScopedBlock() {
    if (block.data)
      releaseBlock(block);
  }

  char *data() const { return block.data; }
  bool failed() const { return needed && !block.data; }

private:
  Block block;
  bool needed;
};

} // namespace oblea::rt
