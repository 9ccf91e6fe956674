// What the user asked for, from the arguments and the environment.
#pragma once

#include "jit/engine/Options.h"
#include "llvm/ADT/SmallVector.h"

#include <map>
#include <optional>
#include <variant>

namespace oblea::driver {

constexpr int exitSuccess = 0;
constexpr int exitRunTimeError = 1;
/// Also for a wrong command line.
constexpr int exitCompileError = 2;

enum class Command : uint8_t { Repl, Run, Check, Explain, Fmt, Lsp, Export, CacheInfo, CacheClear };

struct Invocation {
  Command command = Command::Repl;
  std::vector<std::string> files;
  /// What follows `--`.
  std::vector<std::string> arguments;
  std::optional<std::string> entry;
  std::optional<std::vector<llvm::SmallVector<int64_t, 6>>> shapes;
  std::optional<int> threads;
  /// The buffers of a `.uir` program to print.
  std::vector<int32_t> slots;
  bool json = false;
  bool dot = false;
  bool time = false;
  /// `cache clear` removes the downloads too.
  bool downloads = false;
  /// For `export`: the path without an extension, and an expression for each named parameter.
  std::string output;
  std::map<std::string, std::string> values;
  bool printsRuntime = false;
  /// `fmt` changes nothing.
  bool onlyChecks = false;
  bool cudaGraphs = true;
  EngineOptions engine;
};

inline bool isUirFile(llvm::StringRef path) { return path.ends_with_insensitive(".uir"); }

/// Gives an exit status instead once it has printed the help, the version or a usage error.
std::variant<Invocation, int> parseCommandLine(int argc, const char *const *argv);

/// The names of the stages, in the order of the pipeline.
const std::vector<std::string> &stageNames();
std::optional<Stage> parseStage(std::string_view name);

/// As in `oblea 1.2.3`.
std::string versionText();

} // namespace oblea::driver
