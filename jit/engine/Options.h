// How the engine compiles, and what it reports as it goes.
#pragma once

#include "passes/fusion/FusionOptions.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace oblea {

enum class Stage : uint8_t { None, Mlir, Dag, Fused, Plan, Kernels, Llvm, Asm, Ptx };
enum class Target : uint8_t { Cpu, Cuda };

/// `OBLEA_VERIFY`, which sets `EngineOptions::verify` for the command and the C API alike.
inline bool environmentAsksToVerify() {
  llvm::StringRef value = std::getenv("OBLEA_VERIFY");
  return !value.empty() && value != "0";
}

/// When kernels are optimized: before they first run, in the background, or not at all.
enum class Tuning : uint8_t { First, Later, Never };

inline std::optional<Tuning> parseTuning(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<Tuning>>(name)
      .Case("first", Tuning::First)
      .Case("later", Tuning::Later)
      .Case("never", Tuning::Never)
      .Default(std::nullopt);
}

/// `OBLEA_TUNING`. A run that verifies should not depend on timing.
inline Tuning tuningFromEnvironment() {
  return parseTuning(std::getenv("OBLEA_TUNING"))
      .value_or(environmentAsksToVerify() ? Tuning::First : Tuning::Later);
}

struct EngineOptions {
  /// Dumped to `dumps` each time that it is reached.
  Stage emit = Stage::None;
  llvm::raw_ostream *dumps = &llvm::outs();
  FusionOptions fusion;
  /// Runs MLIR's verifier after every step, and the validator on every plan.
  bool verify = false;
  Tuning tuning = Tuning::First;
  /// Keeps a report of every plan, and times its steps.
  bool explain = false;
  /// An LLVM processor name to compile for instead of the host's, which must be able to run it.
  std::string cpu;
  /// Where plans run.
  Target target = Target::Cpu;
  /// A driver compiles PTX for any later GPU too. If it is empty, the open GPU decides.
  std::string gpuArchitecture;
  std::vector<std::string> searchFolders;

  /// Reports and dumps show the code that a program ends up with.
  Tuning tuningInForce() const {
    return tuning == Tuning::Later && (explain || emit != Stage::None) ? Tuning::First : tuning;
  }
  bool needsPtx() const { return target == Target::Cuda || emit == Stage::Ptx; }

  /// The stream to dump `stage` to, or null. What the program has printed comes first.
  llvm::raw_ostream *dumpOf(Stage stage) const {
    if (stage != emit)
      return nullptr;
    std::fflush(stdout);
    return dumps;
  }
};

/// Where the time went, for `--time`.
class Timings {
public:
  enum Phase : uint8_t { Check, HostCode, Planning, KernelCode, PhaseCount };
  using Clock = std::chrono::steady_clock;

  /// Adds its lifetime to a phase, less that of the scopes inside it.
  class Scope {
  public:
    Scope(Timings &timings, Phase phase)
        : timings(timings), phase(phase), outer(std::exchange(timings.innermost, this)) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() {
      Clock::duration elapsed = Clock::now() - start;
      timings.totals[phase] += elapsed;
      timings.innermost = outer;
      if (outer)
        timings.totals[outer->phase] -= elapsed;
    }

  private:
    Timings &timings;
    Phase phase;
    Scope *outer;
    Clock::time_point start = Clock::now();
  };

  Clock::duration of(Phase phase) const { return totals[phase]; }

private:
  std::array<Clock::duration, PhaseCount> totals{};
  Scope *innermost = nullptr;
};

} // namespace oblea
