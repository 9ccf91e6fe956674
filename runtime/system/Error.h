// Errors unwind by return value. The function that fails records the error for its thread and
// returns false; each frame on the way out adds its position to the trace.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oblea::rt {

enum class ErrorCode : uint8_t {
#define OBLEA_ERROR(name, spelling) name,
#include "runtime/system/ErrorCodes.def"
};

/// The code as users see it, after `CAJETA_ERROR_`.
std::string_view nameOf(ErrorCode code);
std::optional<ErrorCode> parseErrorCode(std::string_view name);

/// A range of source text. Lines and columns start at 1, and columns count code points.
struct Site {
  std::string file;
  std::string function;
  unsigned line = 0;
  unsigned column = 0;
  unsigned endLine = 0;
  unsigned endColumn = 0;

  bool operator==(const Site &) const = default;
};

/// The library's files have names that no user's file can be confused with.
constexpr std::string_view libraryPrefix = "<library>/";
inline bool isLibraryFile(std::string_view file) { return file.starts_with(libraryPrefix); }

struct Error {
  ErrorCode code = ErrorCode::Internal;
  std::string message;
  /// Innermost frame first. Frames past `maxFrames` are only counted.
  std::vector<Site> trace;
  int64_t omittedFrames = 0;
  /// For `ErrorCode::Exit`, the status that the program asked for.
  int exitStatus = 0;

  static constexpr size_t maxFrames = 32;
};

/// Records the thread's error. Always returns false, so that callers can `return fail(...)`.
bool fail(ErrorCode code, std::string message);
void addFrame(const Site &site);
Error &pendingError();

/// Set from a signal handler; loops and plans poll it.
extern std::atomic<int32_t> interruptRequested;
/// Fails with `Interrupted`, and clears the request, if there is one.
bool checkInterrupt();
bool failInterrupted();

/// The lowest address of this thread's stack that calls may reach.
uintptr_t stackLimit();
/// Fails with `StackOverflow` when little of this thread's stack is left.
bool checkStack();
bool failStackOverflow();

} // namespace oblea::rt
