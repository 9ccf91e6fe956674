// Ctrl-C while a program runs.
#pragma once

#include <csignal>
#include <cstdint>

namespace oblea::driver {

/// While it lives, SIGINT asks the running program to unwind with an error. A process that was
/// started with SIGINT ignored goes on ignoring it.
class InterruptScope {
public:
  /// What a further SIGINT does when the program has not answered the first for a second.
  enum Repeat : uint8_t { RepeatIsIgnored, RepeatEndsProcess };

  explicit InterruptScope(Repeat repeat);
  InterruptScope(const InterruptScope &) = delete;
  InterruptScope &operator=(const InterruptScope &) = delete;
  ~InterruptScope();

private:
  struct sigaction previous{};
};

} // namespace oblea::driver
