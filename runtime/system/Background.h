// Work that can wait, on threads that last only while there is some.
#pragma once

#include <functional>

namespace oblea::rt {

/// Starts after a moment, so that the call at hand has the cores to itself if it is short. The work
/// takes none of the locks of Locks.h. If `isLasting`, it is worth finishing when the process ends.
void runInBackground(std::function<void()> work, bool isLasting);

/// Helps with all that waits, and returns when no thread is left.
void finishBackground();
/// The same before a `fork`, after which no work can be added until `resumeBackground`.
void pauseBackground();
void resumeBackground(bool isChild);
/// For a process that is about to end: finishes all if any work is lasting, and else nothing.
void finishLastingWork();

} // namespace oblea::rt
