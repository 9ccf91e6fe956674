#include "runtime/system/Error.h"

#include "runtime/system/Draws.h"

#include <algorithm>

namespace oblea::rt {
namespace {

constexpr std::string_view codeNames[] = {
#define OBLEA_ERROR(name, spelling) spelling,
#include "runtime/system/ErrorCodes.def"
};

} // namespace

std::string_view nameOf(ErrorCode code) { return codeNames[static_cast<int>(code)]; }

std::optional<ErrorCode> parseErrorCode(std::string_view name) {
  const auto *found = std::ranges::find(codeNames, name);
  if (found == std::end(codeNames))
    return std::nullopt;
  return static_cast<ErrorCode>(found - codeNames);
}

Error &pendingError() {
  thread_local Error error;
  return error;
}

bool &skipsDraws() {
  thread_local bool skips = false;
  return skips;
}

bool fail(ErrorCode code, std::string message) {
  skipsDraws() = false;
  pendingError() = Error{.code = code, .message = std::move(message)};
  return false;
}

void addFrame(const Site &site) {
  Error &error = pendingError();
  if (error.trace.size() < Error::maxFrames)
    error.trace.push_back(site);
  else
    ++error.omittedFrames;
}

bool checkStack() {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) > stackLimit() ||
         failStackOverflow();
}

bool failStackOverflow() {
  return fail(ErrorCode::StackOverflow, "calls are nested too deeply; is the recursion endless?");
}

} // namespace oblea::rt
