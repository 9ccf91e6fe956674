#include "runtime/object/Positions.h"

#include "runtime/system/Utf8.h"

namespace oblea::rt {
namespace {

constexpr int64_t shortestIndexed = 256;
constexpr int64_t pointsPerEntry = 64;

int64_t startOfIndex(int64_t text) { return (text + 7) / 8 * 8; }

/// Entry 0 is the length, or 0 until the index is filled in. Entry k is the offset of code point
/// k * `pointsPerEntry`. Threads that fill it in at once write the same numbers.
std::atomic_ref<int64_t> entry(Array &string, int64_t number) {
  return std::atomic_ref(
      reinterpret_cast<int64_t *>(string.data() + startOfIndex(string.count))[number]);
}

} // namespace

int64_t bytesWithIndex(int64_t text) {
  return text < shortestIndexed ? text : startOfIndex(text) + 8 * (text / pointsPerEntry + 1);
}

int64_t lengthOf(Array &string) {
  if (string.count < shortestIndexed)
    return countCodePoints(string.text());
  int64_t length = entry(string, 0).load(std::memory_order_acquire);
  if (length != 0)
    return length;
  for (int64_t at = 0; at < string.count; ++at) {
    if (!startsCodePoint(string.data()[at]))
      continue;
    if (length != 0 && length % pointsPerEntry == 0)
      entry(string, length / pointsPerEntry).store(at, std::memory_order_relaxed);
    ++length;
  }
  entry(string, 0).store(length, std::memory_order_release);
  return length;
}

size_t offsetOf(Array &string, int64_t position) {
  int64_t at = 0;
  if (string.count >= shortestIndexed && position >= pointsPerEntry) {
    if (position == lengthOf(string))
      return string.count;
    at = entry(string, position / pointsPerEntry).load(std::memory_order_relaxed);
    position %= pointsPerEntry;
  }
  while (at < string.count && !(startsCodePoint(string.data()[at]) && position-- == 0))
    ++at;
  return at;
}

} // namespace oblea::rt
