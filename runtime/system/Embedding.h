// What differs when the process belongs to another program.
#pragma once

#include <cstddef>
#include <cstdint>

namespace oblea::rt {

/// Nothing but the user's program may print then, and an interrupt stays requested until the
/// embedder withdraws it, so that it reaches every thread.
inline constinit bool isEmbedded = false;

/// Takes the place of stdout (stream 1) and stderr (2).
struct Printer {
  void (*print)(void *context, int32_t stream, const char *text, size_t length) = nullptr;
  void *context = nullptr;
};

inline constinit thread_local Printer threadPrinter;

} // namespace oblea::rt
