// The memory of tapes. A tape is the address of its last record, or null. A record holds the tape
// before it, and then its entries. Of a large entry it holds the address, so that a loop can hand
// over a value that it carries without a copy.
#pragma once

#include "runtime/system/BufferPool.h"

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace oblea::rt {

/// Where the entries of a record lie.
struct RecordLayout {
  explicit RecordLayout(std::span<const int64_t> entryBytes);

  static bool isApart(int64_t entryBytes) { return entryBytes >= 64 << 10; }
  char *entryOf(char *record, size_t number) const {
    char *place = record + offsets[number];
    return isApart(sizes[number]) ? *reinterpret_cast<char **>(place) : place;
  }

  std::vector<int64_t> sizes;
  std::vector<int64_t> offsets;
  /// The numbers of the entries that lie apart.
  std::vector<size_t> apart;
  /// Without those.
  int64_t bytes = sizeof(char *);
  int64_t alignment = sizeof(char *);
};

/// Records are taken from large blocks one after the other, and given back all at once.
class TapeMemory {
public:
  struct Mark {
    size_t block = 0;
    char *top = nullptr;
    int64_t before = 0;
    size_t kept = 0;
  };

  TapeMemory() = default;
  TapeMemory(const TapeMemory &) = delete;
  TapeMemory &operator=(const TapeMemory &) = delete;
  ~TapeMemory();

  /// Fails with null.
  char *allocate(int64_t bytes, int64_t alignment);
  /// The same for an entry that lies apart.
  char *allocateApart(int64_t bytes);
  /// With room for all its entries, other than those for which `given` has an address.
  char *newRecord(const RecordLayout &layout, std::span<char *const> given = {});
  /// For a device: the same place in a block of its memory, which is made when it is first needed.
  /// Fails with null.
  char *twinOf(const char *place, const std::function<std::shared_ptr<char>(int64_t)> &allocate);
  /// Holds the object for as long as what is allocated next.
  void keep(std::shared_ptr<void> object) { kept.push_back(std::move(object)); }
  int64_t used() const { return next == 0 ? 0 : before + (top - blocks[next - 1].block.data); }
  Mark mark() const { return {next, top, before, kept.size()}; }
  /// Gives back all that was allocated since.
  void reset(const Mark &mark);

  /// The free part of the current block, from which generated code takes records itself.
  char *top = nullptr;
  char *limit = nullptr;

private:
  struct Sized {
    Block block;
    int64_t bytes;
    std::shared_ptr<char> twin;
  };

  std::vector<Sized> blocks;
  /// The first block that is not in use, and the bytes in use before the current one.
  size_t next = 0;
  int64_t before = 0;
  std::vector<std::shared_ptr<void>> kept;
};

} // namespace oblea::rt
