#include "runtime/cuda/Exchange.h"

#include "runtime/cuda/Device.h"
#include "runtime/cuda/Mirror.h"
#include "runtime/cuda/Queue.h"

#include <map>
#include <optional>

namespace oblea::rt::cuda {
namespace {

struct Exchanged {
  /// Not a reference. Whoever releases the last one then waits for the lock, to remove this.
  Storage *storage;
  DType type;
  /// The hand-outs that have not been taken back, and one more if it is borrowed.
  int64_t holders = 0;
  /// How the current call has used it.
  std::optional<Access> use;
};

/// By the address at which each starts.
using Known = std::multimap<Address, Exchanged>;

Known &known() {
  static auto *instance = new Known;
  return *instance;
}

/// Of any storage since there were none.
constinit int64_t mostBytes = 0;

/// Those that may cover some of these bytes.
auto near(Address start, int64_t bytes) {
  return std::ranges::subrange(known().lower_bound(start - std::min<Address>(start, mostBytes)),
                               known().upper_bound(start + bytes));
}

Address startOf(const Mirror &mirror) { return mirror.addressOf(mirror.bytes().data()); }

Known::iterator entryOf(const Mirror &mirror) {
  auto entry = known().lower_bound(startOf(mirror));
  while (entry->second.storage->mirror != &mirror)
    ++entry;
  return entry;
}

void addHolder(Storage &storage, DType type) {
  mostBytes = std::max(known().empty() ? 0 : mostBytes, storage.bytes);
  if (!std::exchange(storage.mirror->isExchanged, true))
    known().emplace(startOf(*storage.mirror), Exchanged{&storage, type});
  ++entryOf(*storage.mirror)->second.holders;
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
  for (const auto &[first, each] : near(start, 0)) {
    Storage &storage = *each.storage;
    if (each.type == type && start + bytes <= first + storage.bytes && retain(storage)) {
      place = storage.block.data + (start - first);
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
  if (--entryOf(mirror)->second.holders > 0)
    return;
  known().erase(entryOf(mirror));
  mirror.isExchanged = false;
}

void forgetExchanged(Mirror &mirror) {
  Lock lock(deviceMutex());
  // Its owner may reuse the memory at once, so what the host has written must not be lost or late.
  Error earlier = std::move(pendingError());
  (void)(mirror.fetch(Mirror::Device, mirror.bytes()) && synchronize());
  pendingError() = std::move(earlier);
  known().erase(entryOf(mirror));
}

bool noteUse(const Mirror &mirror, Access access) {
  int64_t bytes = std::ssize(mirror.bytes());
  if (!mirror.isExchanged || bytes == 0)
    return true;
  Address start = startOf(mirror);
  for (const auto &[first, other] : near(start, bytes - 1))
    if (other.storage->mirror != &mirror && other.use && first + other.storage->bytes > start &&
        (access == Access::Write || other.use == Access::Write))
      return fail(ErrorCode::Shape,
                  "this call writes to one of two CUDA arrays whose ranges of memory "
                  "overlap; pass one array that holds both, and slice it in Oblea");
  std::optional<Access> &use = entryOf(mirror)->second.use;
  use = std::max(use.value_or(access), access);
  return true;
}

bool settleExchanged(bool isBeforeCall) {
  if (!hasExchanged || isForked())
    return true;
  return onDevice([&] {
    if (isBeforeCall && !driver.contextSynchronize())
      return false;
    for (auto &[first, each] : known()) {
      each.use.reset();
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
