// What the commands say about a program: errors and times on stderr, and dumps on stdout.
#pragma once

#include "frontend/Diagnostics.h"
#include "jit/engine/Engine.h"

namespace oblea::driver {

/// Writes through C's `stdout`, so that it stays in order with what the program prints.
llvm::raw_ostream &standardOutput();

void printDiagnostic(const Sources &sources, const Diagnostic &diagnostic,
                     Severity severity = Severity::Error);
/// Prints the engine's compile errors, and clears them.
void printErrors(Engine &engine, Severity severity = Severity::Error);

/// Writes out what was printed. If any of it was lost, says so and returns false.
bool finishOutput();

/// Measures from its construction on, for `--time` and `:time`.
class Stopwatch {
public:
  explicit Stopwatch(Timings before = {}) : before(before) {}
  void report(const Timings &after) const;

private:
  Timings before;
  Timings::Clock::time_point start = Timings::Clock::now();
};

} // namespace oblea::driver
