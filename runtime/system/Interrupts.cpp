#include "runtime/system/Interrupts.h"

#include "runtime/system/Embedding.h"

#include <chrono>
#include <thread>

namespace oblea::rt {
namespace {

/// What each request for one thread adds to `interruptRequested`.
constexpr int32_t interruptForOne = 2;

constinit thread_local ThreadCalls callsOfThread;

} // namespace

std::atomic<int32_t> interruptRequested = 0;

bool isInterrupted() {
  return (interruptRequested & interruptForAll) || callsOfThread.state == ThreadCalls::Interrupted;
}

bool checkInterrupt() {
  return !interruptRequested.load(std::memory_order_relaxed) || !isInterrupted() ||
         failInterrupted();
}

bool failInterrupted() {
  if (!isEmbedded)
    interruptRequested = 0;
  return fail(ErrorCode::Interrupted, "interrupted");
}

ThreadCalls &ThreadCalls::own() { return callsOfThread; }

void ThreadCalls::begin() {
  if (depth++ == 0)
    state.store(Running, std::memory_order_release);
}

void ThreadCalls::end() {
  if (--depth == 0 && state.exchange(Idle) == Interrupted)
    interruptRequested -= interruptForOne;
}

void ThreadCalls::interrupt() {
  // It is counted first, since the thread may withdraw it at once.
  interruptRequested += interruptForOne;
  if (State expected = Running; !state.compare_exchange_strong(expected, Interrupted))
    interruptRequested -= interruptForOne;
}

void ThreadCalls::forgetOtherThreads() {
  interruptRequested =
      (interruptRequested & interruptForAll) + (state == Interrupted ? interruptForOne : 0);
}

std::unique_lock<std::recursive_mutex> lockUnlessInterrupted(std::recursive_mutex &mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock() && checkInterrupt())
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  return lock;
}

} // namespace oblea::rt
