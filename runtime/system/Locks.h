// The locks that let many threads share the compiler and the runtime. All belong to the process, so
// that `fork` can take them. They are taken in the order in which they stand here.
#pragma once

#include <functional>
#include <mutex>

namespace oblea::rt {

/// Held while the initializers of static fields run.
std::recursive_mutex &staticsMutex();

/// Runs `work` as the only user of the compiler, on a stack that is large enough for it. Whatever
/// reads or changes IR, or makes or frees code, runs in here, and no user's code does. Returns what
/// `work` does; an exception becomes a failure.
bool withCompiler(const std::function<bool()> &work);

/// Guards a short look into `object`. Objects share these, so hold only one at a time.
std::mutex &briefMutex(const void *object);

/// Guards everything in `cuda/`. Releasing a tensor takes it too, hence recursive.
std::recursive_mutex &deviceMutex();

std::mutex &bufferPoolMutex();

/// Guard the references between objects of cyclic types; see Cycles.h. Hold one, or all in order.
constexpr size_t cycleMutexCount = 16;
std::mutex &cycleMutex(size_t index);

/// From now on, `fork` waits until it can leave the child with none of these locks held, and no
/// work in the background.
void guardForks();

} // namespace oblea::rt
