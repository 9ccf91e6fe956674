#include "tools/oblea/Report.h"

#include "frontend/Diagnostics.h"
#include "llvm/Support/Format.h"

#include <cstring>
#include <unistd.h>

namespace oblea::driver {
namespace {

/// Why a write failed. A later flush may succeed, having nothing left to write.
int outputErrno = 0;

void flushKeepingError() {
  if (std::fflush(stdout) != 0)
    outputErrno = errno;
}

class StdioStream final : public llvm::raw_ostream {
public:
  StdioStream() : raw_ostream(/*unbuffered=*/true) {}

private:
  void write_impl(const char *text, size_t size) override {
    if (std::fwrite(text, 1, size, stdout) != size)
      outputErrno = errno;
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  uint64_t position = 0;
};

bool wantsColour() {
  return isatty(STDERR_FILENO) && StringRef(std::getenv("NO_COLOR")).empty() &&
         StringRef(std::getenv("TERM")) != "dumb";
}

} // namespace

llvm::raw_ostream &standardOutput() {
  static StdioStream stream;
  return stream;
}

void printDiagnostic(const Sources &sources, const Diagnostic &diagnostic, Severity severity) {
  std::string text;
  llvm::raw_string_ostream out(text);
  render(diagnostic, sources, out, wantsColour(), severity);
  flushKeepingError();
  llvm::errs() << text;
}

void printErrors(Engine &engine, Severity severity) {
  sortErrors(engine.errors());
  for (const Diagnostic &error : engine.errors())
    printDiagnostic(engine.sources(), error, severity);
  engine.errors().clear();
}

bool finishOutput() {
  flushKeepingError();
  if (!std::ferror(stdout))
    return true;
  std::clearerr(stdout);
  std::string reason = outputErrno ? std::string(": ") + std::strerror(outputErrno) : "";
  printDiagnostic(Sources(), {rt::ErrorCode::Data, "cannot write the output" + reason});
  return false;
}

void Stopwatch::report(const Timings &after) const {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  constexpr std::pair<Timings::Phase, const char *> phases[] = {
      {Timings::Check, "checking"},
      {Timings::HostCode, "host code"},
      {Timings::Planning, "planning"},
      {Timings::KernelCode, "kernel code"}};
  Milliseconds total = Timings::Clock::now() - start;
  Milliseconds running = total;
  flushKeepingError();
  llvm::errs() << llvm::format("time: %.2f ms (", total.count());
  for (auto [phase, name] : phases) {
    Milliseconds spent = after.of(phase) - before.of(phase);
    running -= spent;
    llvm::errs() << llvm::format("%s %.2f, ", name, spent.count());
  }
  llvm::errs() << llvm::format("running %.2f)\n", std::max(running.count(), 0.0));
}

} // namespace oblea::driver
