#include "runtime/cuda/Exchange.h"

#include "runtime/cuda/Device.h"
#include "runtime/cuda/Mirror.h"
#include "runtime/cuda/Queue.h"

#include <unordered_map>

namespace oblea::rt::cuda {
namespace {

struct Exchanged {
  /// Not a reference. Whoever releases the last one then waits for the lock, to remove this.
  Storage *storage;
  DType type;
  /// The hand-outs that have not been taken back, and one more if it is borrowed.
  int64_t holders = 0;

  Address start() const { return storage->mirror->addressOf(storage->block.data); }
};

using Known = std::unordered_map<const Mirror *, Exchanged>;

Known &known() {
  static auto *instance = new Known;
  return *instance;
}

void addHolder(Storage &storage, DType type) {
  ++known().try_emplace(storage.mirror, &storage, type).first->second.holders;
  storage.mirror->isExchanged = true;
  hasExchanged = true;
}

/// Fails if the storage is already being released.
bool retain(Storage &storage) {
  int64_t count = storage.references;
  while (count != 0 && !storage.references.compare_exchange_weak(count, count + 1)) {
  }
  return count != 0;
}

} // namespace

bool findStream(StreamHandle &stream) {
  Lock lock(deviceMutex());
  if (deviceCapability() == 0)
    return fail(ErrorCode::Device, "no module has been compiled for CUDA");
  stream = queue().stream();
  return checkNotForked();
}

Storage *findExchanged(Address start, int64_t bytes, DType type, char *&place) {
  Lock lock(deviceMutex());
  for (const auto &[mirror, each] : known()) {
    Storage &storage = *each.storage;
    if (each.type == type && start >= each.start() &&
        start + bytes <= each.start() + storage.bytes && retain(storage)) {
      place = storage.block.data + (start - each.start());
      return &storage;
    }
  }
  return nullptr;
}

void borrow(Storage &storage, Address start, DType type) {
  Lock lock(deviceMutex());
  Mirror::borrow(storage, start);
  addHolder(storage, type);
}

bool handOut(const Tensor &tensor, Address &address) {
  Storage &storage = *tensor.storage;
  return onDevice([&] {
    if (storage.isShared())
      return fail(ErrorCode::Device, "this tensor's memory is in use on the CPU; export a copy");
    Mirror *mirror = Mirror::of(storage, Mirror::Host);
    if (!mirror || !mirror->fetch(Mirror::Device, mirror->bytes()) ||
        (queue().isBusy() && !queue().wait()))
      return false;
    addHolder(storage, tensor.dtype());
    address = mirror->addressOf(tensor.data);
    return true;
  });
}

void takeBack(Storage &storage) {
  Lock lock(deviceMutex());
  Mirror &mirror = *storage.mirror;
  // `hasExchanged` stays set until the next call has waited for what the holder has queued.
  mirror.forgetCopies(Mirror::Device, mirror.bytes());
  if (--known().at(&mirror).holders > 0)
    return;
  known().erase(&mirror);
  mirror.isExchanged = false;
}

void forgetExchanged(Mirror &mirror) {
  Lock lock(deviceMutex());
  // Its owner may reuse the memory at once, so what the host has written must not be lost or late.
  Error earlier = std::move(pendingError());
  (void)(mirror.fetch(Mirror::Device, mirror.bytes()) && synchronize());
  pendingError() = std::move(earlier);
  known().erase(&mirror);
}

bool checkWritable(const Mirror &mirror, std::span<const char> bytes) {
  if (!mirror.isExchanged || bytes.empty())
    return true;
  Address start = mirror.addressOf(bytes.data());
  return std::ranges::none_of(known(),
                              [&](const auto &entry) {
                                const Exchanged &other = entry.second;
                                return entry.first != &mirror &&
                                       other.start() < start + bytes.size() &&
                                       start < other.start() + other.storage->bytes;
                              }) ||
         fail(ErrorCode::Shape, "this CUDA array partly overlaps another that Oblea holds, so it "
                                "cannot be written; pass the whole array, and slice it in Oblea");
}

bool settleExchanged(bool isBeforeCall) {
  if (!hasExchanged || isForked())
    return true;
  return onDevice([&] {
    if (isBeforeCall && !driver.contextSynchronize())
      return false;
    for (const auto &[key, each] : known()) {
      Mirror &mirror = *each.storage->mirror;
      if (!isBeforeCall && !mirror.fetch(Mirror::Device, mirror.bytes()))
        return false;
      mirror.forgetCopies(Mirror::Device, mirror.bytes());
    }
    hasExchanged = !isBeforeCall || !known().empty();
    return !queue().isBusy() || queue().wait();
  });
}

} // namespace oblea::rt::cuda
