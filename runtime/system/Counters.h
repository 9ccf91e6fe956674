// The counters behind `Runtime.*` and `Cajeta.*`.
#pragma once

#include <atomic>
#include <cstdint>

namespace oblea::rt {

class Counter {
public:
  void add(int64_t amount = 1) { value.fetch_add(amount, std::memory_order_relaxed); }
  int64_t get() const { return value.load(std::memory_order_relaxed); }

private:
  std::atomic<int64_t> value = 0;
};

struct alignas(64) Counters {
  Counter tensorAllocations;
  Counter kernelLaunches;
  Counter plans;
  Counter kernelCompiles;
  Counter allocatedBytes;
  Counter liveObjects;
  Counter transferredBytes;
  /// Of the pool's blocks that are taken, and of the embedder's memory that tensors hold.
  Counter largeBytesInUse;
};

inline Counters counters;

} // namespace oblea::rt
