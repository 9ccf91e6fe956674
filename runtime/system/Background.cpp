#include "runtime/system/Background.h"

#include "runtime/system/FloatMode.h"
#include "runtime/system/ThreadPool.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace oblea::rt {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto delay = std::chrono::milliseconds(10);

class Background {
public:
  void add(std::function<void()> work, bool isLasting) {
    std::scoped_lock lock(mutex);
    waiting.push_back({std::move(work), Clock::now() + delay});
    hasLasting |= isLasting;
    if (serving >= std::max(threadCount() / 2, 1))
      return;
    // Without a thread, the work waits for the next attempt.
    serving += startThread([this] { serve(); });
  }

  std::unique_lock<std::mutex> finish(bool onlyIfLasting) {
    std::unique_lock lock(mutex);
    if (onlyIfLasting && !hasLasting)
      return lock;
    for (Item &item : waiting)
      item.due = {};
    changed.notify_all();
    ++serving;
    lock.unlock();
    serve();
    lock.lock();
    changed.wait(lock, [&] { return serving == 0; });
    return lock;
  }

  void resume() { mutex.unlock(); }

private:
  struct Item {
    std::function<void()> work;
    Clock::time_point due;
  };

  void serve() {
    OwnFloatMode mode;
    std::unique_lock lock(mutex);
    while (!waiting.empty()) {
      if (Clock::time_point due = waiting.front().due; Clock::now() < due) {
        changed.wait_until(lock, due);
        continue;
      }
      std::function<void()> work = std::move(waiting.front().work);
      waiting.pop_front();
      lock.unlock();
      try {
        std::exchange(work, nullptr)();
      } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): nothing depends on it.
      }
      lock.lock();
    }
    --serving;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Item> waiting;
  int serving = 0;
  bool hasLasting = false;
};

/// Never destroyed, since its threads may outlive `main`.
Background &background() {
  static auto *instance = new Background;
  return *instance;
}

} // namespace

void runInBackground(std::function<void()> work, bool isLasting) {
  background().add(std::move(work), isLasting);
}
void finishBackground() { background().finish(false); }
void pauseBackground() { background().finish(false).release(); }

void resumeBackground(bool isChild) {
  if (isChild)
    std::construct_at(&background());
  else
    background().resume();
}

void finishLastingWork() { background().finish(true); }

} // namespace oblea::rt
