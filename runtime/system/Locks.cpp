#include "runtime/system/Locks.h"

#include "runtime/system/Background.h"
#include "runtime/system/FloatMode.h"
#include "runtime/system/FreeMemory.h"
#include "runtime/system/Stack.h"

#include <array>
#include <memory>
#include <pthread.h>

namespace oblea::rt {
namespace {

struct alignas(64) Padded {
  std::mutex mutex;
};

constexpr int briefBits = 6;

struct Locks {
  std::recursive_mutex statics;
  std::recursive_mutex compiler;
  std::array<Padded, 1 << briefBits> brief;
  std::recursive_mutex device;
  Padded bufferPool;
  std::array<Padded, cycleMutexCount> cycles;

  template <typename Visit> void forEach(Visit visit) {
    visit(statics);
    visit(compiler);
    for (Padded &padded : brief)
      visit(padded.mutex);
    visit(device);
    visit(bufferPool.mutex);
    for (Padded &padded : cycles)
      visit(padded.mutex);
  }
};

constinit Locks locks;

} // namespace

std::recursive_mutex &staticsMutex() { return locks.statics; }
std::recursive_mutex &deviceMutex() { return locks.device; }
std::mutex &bufferPoolMutex() { return locks.bufferPool.mutex; }
std::mutex &cycleMutex(size_t index) { return locks.cycles[index].mutex; }

bool withCompiler(const std::function<bool()> &work) {
  OwnFloatMode mode;
  keepMemoryForErrors();
  constexpr size_t compilerStack = size_t{16} << 20;
  std::scoped_lock lock(locks.compiler);
  return hasStack(compilerStack) ? catchingExceptions(work) : onLargeStack(work);
}

std::mutex &briefMutex(const void *object) {
  constexpr uint64_t goldenRatio = 0x9E3779B97F4A7C15;
  return locks.brief[reinterpret_cast<uintptr_t>(object) * goldenRatio >> (64 - briefBits)].mutex;
}

void guardForks() {
  // The child's thread has a new identity, and so could not unlock a recursive mutex.
  auto prepare = [] {
    locks.forEach([](auto &mutex) { mutex.lock(); });
    pauseBackground();
  };
  auto inParent = [] {
    resumeBackground(false);
    locks.forEach([](auto &mutex) { mutex.unlock(); });
  };
  auto inChild = [] {
    resumeBackground(true);
    std::construct_at(&locks);
  };
  pthread_atfork(prepare, inParent, inChild);
}

} // namespace oblea::rt
