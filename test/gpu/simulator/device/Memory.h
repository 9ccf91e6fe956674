#pragma once

#include "test/gpu/simulator/Failure.h"

#include <cstdlib>
#include <memory>
#include <unordered_map>

namespace oblea::sim {

/// Bytes, and for each a bit that says whether it has been written.
class Storage {
public:
  explicit Storage(uint64_t size);

  uint64_t size() const { return count; }
  char *data() const { return bytes.get(); }

  // For a kernel's access, which is aligned and so stays within one word of bits.
  bool isAccessWritten(uint64_t offset, unsigned length) const {
    return (~written[offset / 64] & accessBits(offset, length)) == 0;
  }
  void markAccessWritten(uint64_t offset, unsigned length) {
    written[offset / 64] |= accessBits(offset, length);
  }

  void markWritten(uint64_t offset, uint64_t length);
  void forgetWrites();
  /// Writes 0xff wherever nothing has been written.
  void poisonUnwritten();
  /// Unwritten bytes arrive as 0xff, which makes any float a NaN.
  void copyOut(char *to, uint64_t offset, uint64_t length) const;
  /// Unwritten bytes stay so.
  void copyFrom(uint64_t offset, const Storage &from, uint64_t fromOffset, uint64_t length);

private:
  struct Free {
    void operator()(void *pointer) const { std::free(pointer); }
  };

  static uint64_t accessBits(uint64_t offset, unsigned length) {
    return ((uint64_t{1} << length) - 1) << offset % 64;
  }
  template <typename Visit> void forEachUnwritten(uint64_t offset, uint64_t length, Visit) const;

  uint64_t count;
  // From calloc, so that pages cost nothing until they are touched.
  std::unique_ptr<char[], Free> bytes;
  std::unique_ptr<uint64_t[], Free> written;
};

struct Allocation {
  /// From cuMemAlloc, or a module's variable in the global or the constant space.
  enum Kind : uint8_t { Heap, Variable, Constant };
  Kind kind;
  uint64_t address;
  Storage storage;

  bool contains(uint64_t start, uint64_t length) const {
    return length <= storage.size() && start - address <= storage.size() - length;
  }
};

/// Global memory. Allocations lie gigabytes apart, at addresses that are never used again and that
/// fault if the host follows them.
class Memory {
public:
  explicit Memory(uint64_t capacity) : capacity(capacity) {}

  uint64_t available() const { return capacity - used; }
  uint64_t allocate(uint64_t size, Allocation::Kind kind);
  void free(uint64_t address);

  /// The allocation that holds the whole range, or null.
  Allocation *lookUp(uint64_t address, uint64_t length);
  /// The same for a driver function's argument, which fails if there is none.
  Allocation &find(uint64_t address, uint64_t length);
  /// Why lookUp found nothing.
  std::string describeMiss(uint64_t address) const;
  static bool isDeviceAddress(uint64_t address);

private:
  uint64_t capacity;
  uint64_t used = 0;
  uint64_t slotsTaken = 0;
  std::unordered_map<uint64_t, Allocation> slots;
};

} // namespace oblea::sim
