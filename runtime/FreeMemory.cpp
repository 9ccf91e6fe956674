#include "runtime/FreeMemory.h"

#include "runtime/Error.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>

namespace oblea::rt {
namespace {

std::atomic<void *> reserve;

/// The start of a small file, after a line break; only that if it cannot be read.
std::string readLines(const std::string &path) {
  std::string text(8192, '\n');
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "re"), std::fclose);
  text.resize(1 + (file ? std::fread(&text[1], 1, text.size() - 1, file.get()) : 0));
  return text;
}

/// The number after `label`, which starts a line.
std::optional<int64_t> numberAfter(const std::string &lines, const std::string &label) {
  size_t at = lines.find("\n" + label);
  if (at == std::string::npos)
    return std::nullopt;
  const char *start = lines.c_str() + at + 1 + label.size();
  char *end = nullptr;
  int64_t number = std::strtoll(start, &end, 10);
  return end == start ? std::nullopt : std::optional(number);
}

/// The two versions of control groups.
struct Hierarchy {
  /// In `/proc/self/cgroup`, before the group's path.
  std::string_view marker;
  const char *mount;
  const char *limit;
  /// In `memory.stat`. Cached files do not count, since they make way.
  const char *used;
};

} // namespace

int64_t freeMemory(const std::string &root) {
  std::string system = readLines(root + "/proc/meminfo");
  std::optional<int64_t> available = numberAfter(system, "MemAvailable:");
  int64_t swap = numberAfter(system, "SwapFree:").value_or(0) * 1024;
  int64_t least = available ? *available * 1024 : std::numeric_limits<int64_t>::max() - swap;

  std::string groups = readLines(root + "/proc/self/cgroup");
  for (const Hierarchy &kind :
       {Hierarchy{"\n0::", "/sys/fs/cgroup", "/memory.max", "anon "},
        Hierarchy{":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "total_rss "}}) {
    size_t at = groups.find(kind.marker);
    if (at == std::string::npos)
      continue;
    at += kind.marker.size();
    std::string group = groups.substr(at, groups.find('\n', at) - at) + "/";
    for (size_t end = 0; (end = group.find('/', end)) != std::string::npos; ++end) {
      std::string folder = root + kind.mount + group.substr(0, end);
      if (std::optional<int64_t> limit = numberAfter(readLines(folder + kind.limit), ""))
        least = std::min(
            least, *limit - numberAfter(readLines(folder + "/memory.stat"), kind.used).value_or(0));
    }
  }
  return least + swap;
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
