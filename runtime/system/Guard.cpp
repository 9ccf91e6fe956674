#include "runtime/system/Guard.h"

#include "runtime/system/Locks.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <sys/mman.h>

namespace oblea::rt {
namespace {

constexpr int64_t page = 4096;
/// NaN in every float type.
constexpr char poison = '\xFF';
/// Of a larger block only the ends are poisoned, so that its pages stay untouched until it is used.
constexpr int64_t poisonedEnd = 256 << 10;
/// Watched next to the side that has no guard page.
constexpr int64_t margin = 64;
constexpr char marginByte = '\xA5';
/// Small blocks keep their guard pages when they are freed, which saves four system calls.
constexpr int64_t smallRoom = smallestPooled - 2 * page;
constexpr size_t mostIdle = 64;

struct Guarded {
  /// A guard page, `room` bytes, and a guard page.
  Block pages;
  int64_t room = 0;
  int64_t bytes = 0;
  char *watched = nullptr;

  bool protect(int access) const {
    return mprotect(pages.data, page, access) == 0 &&
           mprotect(pages.data + page + room, page, access) == 0;
  }
};

std::atomic<int64_t> inUse = 0;

/// Oldest first, so that freed memory stays poisoned for as long as possible.
std::deque<Guarded *> &idle() {
  static auto *instance = new std::deque<Guarded *>;
  return *instance;
}

Guarded *takeIdle() {
  std::scoped_lock lock(bufferPoolMutex());
  if (idle().empty())
    return nullptr;
  Guarded *oldest = idle().front();
  idle().pop_front();
  return oldest;
}

bool keepIdle(Guarded *guarded) {
  std::scoped_lock lock(bufferPoolMutex());
  if (idle().size() == mostIdle)
    return false;
  idle().push_back(guarded);
  return true;
}

void dispose(Guarded *guarded) {
  guarded->protect(PROT_READ | PROT_WRITE);
  releaseBlock(guarded->pages);
  delete guarded;
}

Guarded *obtain(int64_t room) {
  if (Guarded *reused = room == smallRoom ? takeIdle() : nullptr)
    return reused;
  Block pages = acquirePages(room + 2 * page);
  if (!pages.data)
    return nullptr;
  auto *guarded = new Guarded{pages, room};
  if (guarded->protect(PROT_NONE))
    return guarded;
  dispose(guarded);
  return nullptr;
}

void fillWithPoison(char *data, int64_t bytes) {
  int64_t head = std::min(bytes, poisonedEnd);
  int64_t tail = std::min(bytes - head, poisonedEnd);
  std::memset(data, poison, head);
  std::memset(data + bytes - tail, poison, tail);
}

GuardMode modeOfEnvironment() noexcept {
  const char *text = std::getenv("OBLEA_GUARD");
  return parseGuardMode(text ? text : "").value_or(GuardMode::Off);
}

} // namespace

GuardMode guardMode = modeOfEnvironment();

std::optional<GuardMode> parseGuardMode(std::string_view text) {
  if (text == "end")
    return GuardMode::End;
  if (text == "start")
    return GuardMode::Start;
  return text.empty() || text == "0" ? std::optional(GuardMode::Off) : std::nullopt;
}

Block acquireGuarded(int64_t bytes) {
  int64_t room = std::max(roundUp(bytes + margin, page), smallRoom);
  Guarded *guarded = ++inUse <= mostGuardedBlocks ? obtain(room) : nullptr;
  if (!guarded) {
    --inUse;
    return {};
  }
  bool atEnd = guardMode == GuardMode::End;
  char *data = guarded->pages.data + page + (atEnd ? room - bytes : 0);
  guarded->bytes = bytes;
  guarded->watched = atEnd ? data - margin : data + bytes;
  std::memset(guarded->watched, marginByte, margin);
  fillWithPoison(data, bytes);
  return {data, guarded, guardedCapacity};
}

void releaseGuarded(Block block) {
  auto *guarded = static_cast<Guarded *>(block.base);
  if (std::count(guarded->watched, guarded->watched + margin, marginByte) != margin) {
    std::fprintf(stderr, "oblea: something wrote outside a block of %ld bytes\n", guarded->bytes);
    std::abort();
  }
  fillWithPoison(block.data, guarded->bytes);
  --inUse;
  if (guarded->room > smallRoom || !keepIdle(guarded))
    dispose(guarded);
}

} // namespace oblea::rt
