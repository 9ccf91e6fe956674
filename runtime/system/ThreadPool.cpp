#include "runtime/system/ThreadPool.h"

#include "runtime/system/ControlGroups.h"
#include "runtime/system/FloatMode.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <thread>

namespace oblea::rt {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

class Pool {
public:
  /// Returns false, having run nothing, if another thread is using the pool.
  bool run(int64_t count, int workers, TaskFunction function, const void *context) {
    std::unique_lock lock(owner, std::try_to_lock);
    if (!lock)
      return false;
    workers = start(static_cast<int>(std::min<int64_t>(workers, count)));
    Job job{function, context, count, workers};
    for (int i = 0; i < workers; ++i) {
      mailboxes[i].job = job;
      mailboxes[i].next.store(count * i / workers, std::memory_order_relaxed);
    }
    for (int i = 1; i < workers; ++i)
      if (mailboxes[i].state.exchange(Offered) == Parked)
        mailboxes[i].state.notify_one();
    work(0);
    // A worker that has not woken yet is not waited for: its share is done, so withdraw the offer.
    for (int i = 1; i < workers; ++i) {
      std::atomic<int> &state = mailboxes[i].state;
      int offered = Offered;
      if (state.load() == Offered && state.compare_exchange_strong(offered, Idle))
        continue;
      for (int spins = 0; state.load(std::memory_order_acquire) == Working; ++spins)
        spins < 4096 ? relax() : std::this_thread::yield();
    }
    return true;
  }

private:
  enum State : int { Idle, Offered, Working, Parked };

  struct Job {
    TaskFunction function;
    const void *context;
    int64_t count;
    int workers;
  };

  /// One cache line, since handing a line to another core takes longer than a small task.
  struct alignas(128) Mailbox {
    std::atomic<int> state = Idle;
    /// The next task of this worker's share; others take from it once theirs is done.
    std::atomic<int64_t> next = 0;
    Job job{};
  };

  /// Returns how many of the wanted threads exist.
  int start(int wanted) {
    while (started < wanted && startThread([this, worker = started] { serve(worker); }))
      ++started;
    return std::min(wanted, started);
  }

  void work(int worker) {
    Job job = mailboxes[worker].job;
    for (int line = 0; line < 4 && job.context; ++line)
      __builtin_prefetch(static_cast<const char *>(job.context) + ptrdiff_t{64} * line);
    for (int i = 0; i < job.workers; ++i) {
      int share = (worker + i) % job.workers;
      int64_t end = job.count * (share + 1) / job.workers;
      std::atomic<int64_t> &next = mailboxes[share].next;
      // Claiming waits for all earlier stores, so it takes several tasks while many are left.
      for (int64_t left = 0; (left = end - next.load(std::memory_order_relaxed)) > 0;) {
        int64_t claimed = std::max<int64_t>(left / 4, 1);
        int64_t first = next.fetch_add(claimed, std::memory_order_relaxed);
        for (int64_t task = first; task < std::min(first + claimed, end); ++task)
          job.function(job.context, task, worker);
      }
    }
  }

  [[noreturn]] void serve(int worker) {
    using Clock = std::chrono::steady_clock;
    constexpr auto patience = std::chrono::microseconds(300);
    std::atomic<int> &state = mailboxes[worker].state;
    // A thread starts in the mode of the one that made it.
    enterDefaultFloatMode();
    while (true) {
      auto deadline = Clock::now() + patience;
      for (int spins = 1; state.load(std::memory_order_acquire) != Offered; ++spins) {
        relax();
        if (spins % 256 != 0 || Clock::now() < deadline)
          continue;
        int idle = Idle;
        if (state.compare_exchange_strong(idle, Parked))
          state.wait(Parked);
        deadline = Clock::now() + patience;
      }
      int offered = Offered;
      if (!state.compare_exchange_strong(offered, Working))
        continue;
      work(worker);
      state.store(Idle, std::memory_order_release);
    }
  }

  std::mutex owner;
  int started = 1;
  std::array<Mailbox, maxThreads> mailboxes;
};

/// Never destroyed, since workers outlive `main`. A forked child has no workers, so it starts over.
Pool &pool() {
  static Pool *instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool; });
    return new Pool;
  }();
  return *instance;
}

std::atomic<int> configuredThreads = 0;

} // namespace

bool startThread(std::function<void()> body) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  bool started = true;
  try {
    std::thread(std::move(body)).detach();
  } catch (const std::system_error &) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return started;
}

int usableCores(const std::string &root) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0)
    return 1;
  // Threads beyond the quota would spend it on spinning, and then all would stand still.
  int64_t count = std::min<int64_t>(CPU_COUNT(&cores), cpuQuota(root).value_or(maxThreads));
  return static_cast<int>(std::clamp<int64_t>(count, 1, maxThreads));
}

int threadCount() {
  static const int cores = usableCores();
  int configured = configuredThreads.load(std::memory_order_relaxed);
  return configured ? configured : cores;
}

void setThreadCount(int count) { configuredThreads = std::clamp(count, 1, maxThreads); }

void runTasks(int64_t count, int workers, TaskFunction function, const void *context) {
  if (pool().run(count, workers, function, context))
    return;
  for (int64_t task = 0; task < count; ++task)
    function(context, task, 0);
}

} // namespace oblea::rt
