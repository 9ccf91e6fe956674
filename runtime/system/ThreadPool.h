// Persistent workers that spin briefly after each job and then park.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace oblea::rt {

constexpr int maxThreads = 256;

/// It gets no signals, which belong to the program's own threads. False if the system refuses.
bool startThread(std::function<void()> body);

/// The cores that the process may run on, but no more than its control groups' quota is worth.
/// `root` stands in for `/` in tests.
int usableCores(const std::string &root = "");

/// Counts the calling thread. The default is `usableCores`.
int threadCount();
void setThreadCount(int count);

using TaskFunction = void (*)(const void *context, int64_t task, int worker);
void runTasks(int64_t count, int workers, TaskFunction function, const void *context);

/// Runs `body(task, worker)` for each task in [0, count), with `worker` below `workers`. Tasks
/// must not depend on which worker runs them, or when. A worker starts on its own share of the
/// range, so repeated jobs find their data in the same core's cache.
template <typename Body> void parallelFor(int64_t count, int workers, const Body &body) {
  if (workers <= 1 || count <= 1) {
    for (int64_t task = 0; task < count; ++task)
      body(task, 0);
    return;
  }
  runTasks(
      count, workers,
      [](const void *context, int64_t task, int worker) {
        (*static_cast<const Body *>(context))(task, worker);
      },
      &body);
}

} // namespace oblea::rt
