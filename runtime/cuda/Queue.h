// The order of all work on the device. Everything goes to the main stream, or forks from it and
// joins it again, so memory can be handed to new work while old work is still in flight.
#pragma once

#include "runtime/cuda/Driver.h"
#include "runtime/system/Locks.h"
#include "runtime/system/Stack.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

namespace oblea::rt::cuda {

using Lock = std::scoped_lock<std::recursive_mutex>;

struct Transfer {
  char *host;
  Address device;
  int64_t bytes;
};

/// In nanoseconds, for a slow GPU. The fixed part is large, because some kernels take far longer
/// than their bytes suggest.
constexpr int64_t estimateLaunch(int64_t bytes, int64_t flops) {
  return 50'000 + std::max(bytes / 200, flops / 2000);
}

/// Made when first asked for, and shared by all plans: recording an event again does not affect
/// what already waits for it.
class Events {
public:
  explicit Events(unsigned flags) : flags(flags) {}
  bool reserve(size_t count);
  EventHandle operator[](size_t index) const { return events[index]; }

private:
  unsigned flags;
  std::vector<EventHandle> events;
};

class Queue {
public:
  bool open(int device);
  /// These surround all other calls, and nest. The thread's current context belongs to the
  /// embedder and its other libraries, so ours is on top of it only in between.
  bool enter();
  /// Returns `succeeded`, unless this fails. An earlier failure stays the error.
  bool leave(bool succeeded);

  bool reserveStreams(size_t count);
  StreamHandle stream(size_t index = 0) const { return streams[index]; }

  /// The host's memory may change as soon as this returns.
  bool upload(const Transfer &transfer);
  /// Waits for all earlier work.
  bool download(std::span<const Transfer> transfers);
  /// Announces work of so many nanoseconds, and waits if the host is too far ahead.
  bool admit(int64_t estimate);
  bool isBusy() const { return busy; }
  bool wait();
  /// After a failure, which stays the error: waits for the streams that it has left unjoined.
  void abandon();

  /// Puts off freeing a module or a graph until nothing in flight can use it.
  void retire(std::function<bool()> destroy) { retired.push_back(std::move(destroy)); }
  bool hasRetired() const { return !retired.empty(); }
  /// Waits for every stream, and frees what has been retired.
  bool drain();

  bool usesGraphs = true;
  Events orderingEvents{eventDisableTiming};
  Events timingEvents{0};

private:
  ContextHandle context = nullptr;
  int64_t entries = 0;
  std::vector<StreamHandle> streams;
  bool busy = false;

  /// Small copies pass through page-locked memory, the only kind that is copied without waiting.
  char *staging = nullptr;
  int64_t staged = 0;

  /// The estimate of the work since `fence` was recorded.
  int64_t backlog = 0;
  EventHandle fence = nullptr;

  std::vector<std::function<bool()>> retired;
};

Queue &queue();

/// Runs `work` under the lock, with the device entered, and returns what it does.
template <typename Work> bool onDevice(const Work &work) {
  Lock lock(deviceMutex());
  return queue().enter() && queue().leave(catchingExceptions(work));
}

} // namespace oblea::rt::cuda
