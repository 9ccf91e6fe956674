#include "runtime/Error.h"

#include <algorithm>
#include <pthread.h>

namespace oblea::rt {
namespace {

constexpr std::string_view codeNames[] = {
#define OBLEA_ERROR(name, spelling) spelling,
#include "runtime/ErrorCodes.def"
};

/// The lowest address that calls may reach. The reserve below it is for the compiler, which may
/// be asked for a plan or a method at any depth.
uintptr_t findStackLimit() {
  constexpr size_t largestReserve = size_t{32} << 20;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return 1;
  void *base = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &base, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(base) + std::min(size / 4, largestReserve);
}

} // namespace

std::atomic<int32_t> interruptRequested = 0;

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

bool fail(ErrorCode code, std::string message) {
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

bool checkInterrupt() {
  return !interruptRequested.load(std::memory_order_relaxed) || failInterrupted();
}

bool failInterrupted() {
  interruptRequested = 0;
  return fail(ErrorCode::Interrupted, "interrupted");
}

uintptr_t stackLimit() {
  thread_local const uintptr_t limit = findStackLimit();
  return limit;
}

bool checkStack() {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) > stackLimit() ||
         failStackOverflow();
}

bool failStackOverflow() {
  return fail(ErrorCode::StackOverflow, "calls are nested too deeply; is the recursion endless?");
}

} // namespace oblea::rt
