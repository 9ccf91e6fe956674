#include "runtime/cuda/Queue.h"

#include "runtime/cuda/Device.h"
#include "runtime/system/BufferPool.h"
#include "runtime/system/Counters.h"
#include "runtime/tensor/Elements.h"

#include <cstring>
#include <utility>

namespace oblea::rt::cuda {
namespace {

constexpr int64_t stagingBytes = 8 << 20;
constexpr int64_t largestStaged = 1 << 20;
/// In estimated nanoseconds. About twice this is in flight at most, so Ctrl-C is answered soon.
constexpr int64_t longestBacklog = 20'000'000;

int64_t stagedSize(const Transfer &transfer) { return roundUp(transfer.bytes, 64); }

} // namespace

Queue &queue() {
  static auto *instance = new Queue;
  return *instance;
}

bool Events::reserve(size_t count) {
  for (EventHandle event = nullptr; events.size() < count; events.push_back(event))
    if (!driver.eventCreate(&event, flags))
      return false;
  return true;
}

bool Queue::open(int device) {
  isGpuInUse = true;
  void *memory = nullptr;
  auto prepare = [&] {
    return reserveStreams(1) && driver.eventCreate(&fence, eventDisableTiming) &&
           driver.memAllocHost(&memory, stagingBytes);
  };
  if (!driver.primaryContextRetain(&context, device) || !onDevice(prepare))
    return false;
  staging = static_cast<char *>(memory);
  return true;
}

bool Queue::enter() {
  if (entries == 0 && !(checkNotForked() && driver.contextPush(context)))
    return false;
  ++entries;
  return true;
}

bool Queue::leave(bool succeeded) {
  if (--entries > 0)
    return succeeded;
  ContextHandle popped = nullptr;
  Result result = driver.contextPop.unchecked(&popped);
  return succeeded && driver.contextPop.check(result);
}

bool Queue::reserveStreams(size_t count) {
  for (StreamHandle stream = nullptr; streams.size() < count; streams.push_back(stream))
    if (!driver.streamCreate(&stream, streamNonBlocking))
      return false;
  return true;
}

bool Queue::upload(const Transfer &transfer) {
  if (transfer.bytes == 0)
    return true;
  counters.transferredBytes.add(transfer.bytes);
  // The driver does not promise to have read pageable memory when it returns.
  if (transfer.bytes > largestStaged)
    return driver.copyToDevice(transfer.device, transfer.host, transfer.bytes, stream()) && wait();
  if (staged + transfer.bytes > stagingBytes && !wait())
    return false;
  char *place = staging + std::exchange(staged, staged + stagedSize(transfer));
  std::memcpy(place, transfer.host, transfer.bytes);
  busy = true;
  return driver.copyToDevice(transfer.device, place, transfer.bytes, stream());
}

bool Queue::download(std::span<const Transfer> transfers) {
  // Each round waits once: for as many small copies as there is room for, or for one large one.
  while (!transfers.empty()) {
    busy = false;
    int64_t start = staged;
    size_t count = 0;
    for (const Transfer &transfer : transfers) {
      if (transfer.bytes > largestStaged || staged + transfer.bytes > stagingBytes)
        break;
      char *place = staging + std::exchange(staged, staged + stagedSize(transfer));
      if (!driver.copyToHost(place, transfer.device, transfer.bytes, stream()))
        return false;
      ++count;
    }
    bool direct = count == 0;
    if (const Transfer &first = transfers.front();
        (direct && !driver.copyToHost(first.host, first.device, first.bytes, stream())) || !wait())
      return false;
    count += direct;
    for (const Transfer &transfer : transfers.first(count)) {
      if (!direct)
        std::memcpy(transfer.host, staging + std::exchange(start, start + stagedSize(transfer)),
                    transfer.bytes);
      counters.transferredBytes.add(transfer.bytes);
    }
    transfers = transfers.subspan(count);
  }
  return true;
}

bool Queue::admit(int64_t estimate) {
  if (backlog >= longestBacklog) {
    if (!driver.eventSynchronize(fence) || !driver.eventRecord(fence, stream()))
      return false;
    backlog = 0;
  }
  backlog += estimate;
  busy = true;
  return true;
}

bool Queue::wait() {
  busy = false;
  if (!driver.streamSynchronize(stream()))
    return false;
  staged = backlog = 0;
  return true;
}

void Queue::abandon() {
  busy = false;
  if (driver.contextSynchronize.unchecked() == Result::Success)
    staged = backlog = 0;
}

bool Queue::drain() {
  if (!driver.contextSynchronize())
    return false;
  // In order, because a graph must go before the modules that it launches.
  bool succeeded = true;
  for (const std::function<bool()> &destroy : std::exchange(retired, {}))
    succeeded = succeeded && destroy();
  return succeeded;
}

} // namespace oblea::rt::cuda
