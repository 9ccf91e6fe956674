// Work that must not depend on the size of its caller's stack, or throw into its caller's frames.
#pragma once

#include "runtime/system/Error.h"

#include <functional>
#include <new>

namespace oblea::rt {

/// Whether this much is left. It is not on a stack that we do not know, such as a coroutine's.
bool hasStack(size_t bytes);

/// Returns what `work` does; an exception becomes a failure.
template <typename Work> bool catchingExceptions(const Work &work) {
  try {
    return work();
  } catch (const std::bad_alloc &) {
    return fail(ErrorCode::OutOfMemory, "out of memory");
  } catch (const std::exception &exception) {
    return fail(ErrorCode::Internal, exception.what());
  }
}

/// The same, on this thread but on a stack of its own.
bool onLargeStack(const std::function<bool()> &work);

} // namespace oblea::rt
