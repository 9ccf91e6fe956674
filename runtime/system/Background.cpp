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

constexpr size_t mostWaiting = 64;
constexpr auto delay = std::chrono::milliseconds(10);

class Background {
public:
  bool hasRoom() {
    std::scoped_lock lock(mutex);
    return waiting.size() < mostWaiting;
  }

  void add(std::function<void()> work, bool isLasting) {
    std::scoped_lock lock(mutex);
    waiting.push_back({std::move(work), Clock::now() + delay});
    hasLasting |= isLasting;
    if (serving >= std::max(threadCount() / 2, 1))
      return;
    // Without a thread, the work waits for the next attempt.
    serving += startThread([this] { serve(); });
  }

  void finish(bool onlyIfLasting) {
    std::unique_lock lock(mutex);
    if (onlyIfLasting && !hasLasting)
      return;
    for (Item &item : waiting)
      item.due = {};
    changed.notify_all();
    ++serving;
    lock.unlock();
    serve();
    lock.lock();
    changed.wait(lock, [&] { return serving == 0; });
  }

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

bool hasRoomInBackground() { return threadCount() > 1 && background().hasRoom(); }
void runInBackground(std::function<void()> work, bool isLasting) {
  background().add(std::move(work), isLasting);
}
void finishBackground() { background().finish(false); }
void finishLastingWork() { background().finish(true); }

} // namespace oblea::rt
