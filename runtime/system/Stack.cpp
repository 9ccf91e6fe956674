#include "runtime/system/Stack.h"

#include <algorithm>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <utility>

namespace oblea::rt {
namespace {

struct Bounds {
  uintptr_t low = 0;
  uintptr_t high = 0;
  /// The reserve below it is for the runtime and the compiler, which are called at any depth.
  uintptr_t limit = 0;

  static Bounds of(void *base, size_t size) {
    constexpr size_t largestReserve = size_t{32} << 20;
    auto low = reinterpret_cast<uintptr_t>(base);
    return {low, low + size, low + std::min(size / 4, largestReserve)};
  }
};

Bounds findBounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return {.limit = 1};
  void *base = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &base, &size);
  pthread_attr_destroy(&attributes);
  return Bounds::of(base, size);
}

Bounds &bounds() {
  thread_local Bounds current;
  if (!current.limit)
    current = findBounds();
  return current;
}

struct Errand {
  const std::function<bool()> &work;
  bool succeeded = false;
};

/// `makecontext` can pass only integers.
thread_local Errand *startingErrand = nullptr;

void runErrand() {
  Errand &errand = *startingErrand;
  errand.succeeded = catchingExceptions(errand.work);
}

} // namespace

uintptr_t stackLimit() { return bounds().limit; }

bool hasStack(size_t bytes) {
  auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const Bounds &stack = bounds();
  return here > stack.low + bytes && here < stack.high;
}

bool onLargeStack(const std::function<bool()> &work) {
  // Only the pages that are touched take memory.
  constexpr size_t size = size_t{128} << 20;
  constexpr size_t guard = 64 << 10;
  void *base = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (base == MAP_FAILED)
    return fail(ErrorCode::OutOfMemory, "cannot allocate a stack");
  mprotect(base, guard, PROT_NONE);

  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = base, .ss_size = size};
  callee.uc_link = &caller;
  makecontext(&callee, runErrand, 0);
  Errand errand{work};
  startingErrand = &errand;
  Bounds outer = std::exchange(bounds(), Bounds::of(base, size));
  swapcontext(&caller, &callee);
  bounds() = outer;
  startingErrand = nullptr;
  munmap(base, size);
  return errand.succeeded;
}

} // namespace oblea::rt
