// Whom an interrupt is meant for. Running code polls `interruptRequested`, which is zero unless
// some call is to end, and only then asks whether that is its own.
#pragma once

#include "runtime/system/Error.h"

#include <mutex>

namespace oblea::rt {

/// The bit of `interruptRequested` that is meant for every thread.
constexpr int32_t interruptForAll = 1;

/// Whether this thread's call is to end.
bool isInterrupted();

/// The calls of one thread, which can be interrupted without those of the others.
class ThreadCalls {
public:
  static ThreadCalls &own();

  /// These nest. A request is withdrawn when the outermost call ends.
  void begin();
  void end();
  /// Does nothing between calls. Any thread may use it, and so may a signal handler.
  void interrupt();
  /// In a forked child, withdraws the requests for the threads that are gone.
  void forgetOtherThreads();

private:
  friend bool isInterrupted();
  enum State : uint8_t { Idle, Running, Interrupted };
  std::atomic<State> state = Idle;
  int64_t depth = 0;
};

/// For a lock under which another thread may run the user's code, and so never finish. Fails with
/// a lock that is not held.
std::unique_lock<std::recursive_mutex> lockUnlessInterrupted(std::recursive_mutex &mutex);

} // namespace oblea::rt
