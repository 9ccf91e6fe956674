#include "runtime/system/FreeMemory.h"

#include "runtime/system/ControlGroups.h"
#include "runtime/system/Error.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace oblea::rt {
namespace {

std::atomic<void *> reserve;

constexpr int64_t unlimited = std::numeric_limits<int64_t>::max() / 2;

/// What is left under the limit in a file. Version 1 spells no limit as a huge number.
int64_t roomUnder(const std::string &path, int64_t used) {
  std::optional<int64_t> limit = readNumber(path);
  return limit && *limit < unlimited ? *limit - used : unlimited;
}

} // namespace

int64_t freeMemory(const std::string &root) {
  std::string system = root + "/proc/meminfo";
  int64_t memory = readNumber(system, "MemAvailable:").value_or(unlimited / 1024) * 1024;
  int64_t swap = readNumber(system, "SwapFree:").value_or(0) * 1024;
  int64_t together = unlimited;

  // Cached files do not count as used, since they make way.
  for (const std::string &group : controlGroups(root, "memory")) {
    std::string statistics = group + "/memory.stat";
    if (readNumber(group + "/memory.limit_in_bytes")) {
      // Version 1 limits the sum of memory and swap. Without swappiness, nothing is swapped out.
      int64_t resident = readNumber(statistics, "total_rss ").value_or(0);
      int64_t swapped = readNumber(statistics, "total_swap ").value_or(0);
      int64_t room = roomUnder(group + "/memory.limit_in_bytes", resident);
      memory = std::min(memory, room);
      together =
          std::min(together, roomUnder(group + "/memory.memsw.limit_in_bytes", resident + swapped));
      if (readNumber(group + "/memory.swappiness") == 0)
        together = std::min(together, room);
    } else {
      int64_t resident = readNumber(statistics, "anon ").value_or(0);
      int64_t swapped = readNumber(group + "/memory.swap.current").value_or(0);
      memory = std::min(memory, roomUnder(group + "/memory.max", resident));
      swap = std::clamp<int64_t>(roomUnder(group + "/memory.swap.max", swapped), 0, swap);
    }
  }
  return std::min(memory + swap, together);
}

bool fitsInMemory(int64_t bytes) { return bytes < 64 << 20 || bytes <= freeMemory(); }

void keepMemoryForErrors() {
  if (!reserve.load(std::memory_order_relaxed))
    std::free(reserve.exchange(std::malloc(64 << 10)));
}

bool failToAllocate(int64_t bytes) {
  std::free(reserve.exchange(nullptr));
  return fail(ErrorCode::OutOfMemory, "cannot allocate " + std::to_string(bytes) + " bytes");
}

} // namespace oblea::rt
