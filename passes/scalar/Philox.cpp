// The counter-based generator Philox-4x32-10, of Salmon, Moraes, Dror and Shaw.
#include "passes/scalar/Functions.h"

namespace oblea::scalar {

Number philox(Number key, Number counter) {
  // Each 32-bit word is the low half of a 64-bit lane, where widening multiplies want it. The high
  // halves hold leftovers, which never flow down.
  constexpr uint64_t lowHalf = 0xffffffff;
  auto high = [](Number lane) { return shiftRightLogical(lane, 32); };
  Number key0 = key, key1 = high(key);
  Number word0 = counter, word1 = high(counter), word2 = counter.like(0), word3 = word2;
  for (uint64_t round = 0; round < 10; ++round) {
    Number product0 = (word0 & lowHalf) * 0xD2511F53;
    Number product2 = (word2 & lowHalf) * 0xCD9E8D57;
    word0 = high(product2) ^ (word1 ^ (key0 + round * 0x9E3779B9));
    word2 = high(product0) ^ (word3 ^ (key1 + round * 0xBB67AE85));
    word1 = product2;
    word3 = product0;
  }
  return (word0 & lowHalf) | (word1 << 32);
}

} // namespace oblea::scalar
