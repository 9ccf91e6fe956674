#include "tools/oblea/Interrupts.h"

#include "runtime/system/Error.h"

#include <chrono>

namespace oblea::driver {
namespace {

void request(int) { rt::interruptRequested = 1; }

/// The delay is there because one key press can arrive twice, from the terminal and from a parent.
void requestOrEnd(int signal) {
  using Clock = std::chrono::steady_clock;
  static constinit std::atomic<Clock::time_point> requestedAt{};
  if (!rt::interruptRequested.exchange(1)) {
    requestedAt = Clock::now();
  } else if (Clock::now() - requestedAt.load() > std::chrono::seconds(1)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

} // namespace

InterruptScope::InterruptScope(Repeat repeat) {
  rt::interruptRequested = 0;
  sigaction(SIGINT, nullptr, &previous);
  if (previous.sa_handler == SIG_IGN)
    return;
  struct sigaction action{};
  action.sa_handler = repeat == RepeatEndsProcess ? requestOrEnd : request;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

InterruptScope::~InterruptScope() { sigaction(SIGINT, &previous, nullptr); }

} // namespace oblea::driver
