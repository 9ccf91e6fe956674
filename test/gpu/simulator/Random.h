#pragma once

#include <cstdint>

namespace oblea::sim {

/// SplitMix64. Unlike the standard distributions, it gives a seed the same orders everywhere.
class Random {
public:
  explicit Random(uint64_t seed) : state(seed) {}

  uint64_t below(uint64_t limit) {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (bits ^ (bits >> 31)) % limit;
  }

private:
  uint64_t state;
};

} // namespace oblea::sim
