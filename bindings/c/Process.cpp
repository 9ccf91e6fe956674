// The settings and counters of the process.
#include "bindings/c/oblea.h"
#include "runtime/system/Background.h"
#include "runtime/system/Counters.h"
#include "runtime/system/Locks.h"
#include "runtime/system/ThreadPool.h"

#include <string_view>
#include <utility>

using namespace oblea;

namespace {

constexpr std::pair<std::string_view, const rt::Counter *> counters[] = {
    {"tensorAllocations", &rt::counters.tensorAllocations},
    {"kernelLaunches", &rt::counters.kernelLaunches},
    {"plans", &rt::counters.plans},
    {"kernelCompiles", &rt::counters.kernelCompiles},
    {"allocatedBytes", &rt::counters.allocatedBytes},
    {"liveObjects", &rt::counters.liveObjects},
    {"transferredBytes", &rt::counters.transferredBytes}};

constinit thread_local bool isForking = false;

[[gnu::destructor]] void finishAtExit() { rt::finishLastingWork(); }

} // namespace

/// Takes the place of `__cxa_atexit` within this library, whose static objects are then never
/// destroyed. LLVM may be using them in the background while the process ends.
int skipDestructor(void (*)(void *), void *, void *) __asm__("__wrap___cxa_atexit");
int skipDestructor(void (*)(void *), void *, void *) { return 0; }

const char *oblea_version() { return OBLEA_VERSION; }
void oblea_set_threads(int32_t count) { rt::setThreadCount(count); }
int32_t oblea_threads() { return rt::threadCount(); }

// The lock is recursive, so `fork` takes it again, and the child gets a new one.
void oblea_before_fork() {
  rt::staticsMutex().lock();
  isForking = true;
}

void oblea_after_fork() {
  if (std::exchange(isForking, false))
    rt::staticsMutex().unlock();
}

const char *oblea_counter_name(size_t index) {
  return index < std::size(counters) ? counters[index].first.begin() : nullptr;
}

int64_t oblea_counter(const char *name) {
  for (auto [known, counter] : counters)
    if (name && known == name)
      return counter->get();
  return -1;
}
