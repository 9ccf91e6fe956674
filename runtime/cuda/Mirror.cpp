#include "runtime/cuda/Mirror.h"

#include "runtime/cuda/Exchange.h"
#include "runtime/cuda/Queue.h"
#include "runtime/system/FreeMemory.h"

namespace oblea::rt::cuda {
namespace {

/// Copying this much takes about as long as starting a copy and waiting for it.
constexpr int64_t pageBytes = 64 << 10;

} // namespace

Mirror::Mirror(const Storage &storage, Side holder)
    : host(storage.block.data), size(storage.bytes), pages(divideUp(size, pageBytes)) {
  std::fill_n(pages.data(), pages.size(), holder);
  counts[holder] = static_cast<int64_t>(pages.size());
}

Mirror *Mirror::of(Storage &storage, Side holder) {
  if (storage.mirror)
    return storage.mirror;
  std::unique_ptr<Mirror> mirror(new Mirror(storage, holder));
  if (!mirror->block.allocate(storage.bytes))
    return nullptr;
  mirror->start = mirror->block.address();
  return storage.mirror = mirror.release();
}

void Mirror::borrow(Storage &storage, Address start) {
  storage.mirror = new Mirror(storage, Device);
  storage.mirror->start = start;
}

std::pair<int64_t, int64_t> Mirror::pagesOf(std::span<const char> bytes) const {
  int64_t offset = bytes.data() - host;
  return {offset / pageBytes, bytes.empty() ? 0 : divideUp(offset + std::ssize(bytes), pageBytes)};
}

void Mirror::mark(int64_t first, int64_t end, Side side) {
  for (int64_t page = first; page < end; ++page) {
    --counts[std::exchange(pages[page], side)];
    ++counts[side];
  }
}

bool Mirror::fetch(Side side, std::span<const char> bytes) {
  Side other = side == Host ? Device : Host;
  auto [page, end] = pagesOf(bytes);
  for (; page < end && counts[other] > 0; ++page) {
    if (pages[page] != other)
      continue;
    int64_t first = page;
    while (page < end && pages[page] == other)
      ++page;
    int64_t offset = first * pageBytes;
    Transfer run{host + offset, start + offset, std::min(page * pageBytes, size) - offset};
    if (side == Host && !fitsInMemory(run.bytes))
      return failToAllocate(run.bytes);
    if (!onDevice([&] { return side == Host ? queue().download({&run, 1}) : queue().upload(run); }))
      return false;
    mark(first, page, Both);
  }
  return true;
}

void Mirror::claim(Side side, std::span<const char> bytes) {
  if (auto [first, end] = pagesOf(bytes); std::cmp_less(counts[side], pages.size()))
    mark(first, end, side);
}

void Mirror::forgetCopies(Side side, std::span<const char> bytes) {
  for (auto [page, end] = pagesOf(bytes); page < end && counts[Both] > 0; ++page)
    if (pages[page] == Both)
      mark(page, page + 1, side);
}

bool bringToHost(Mirror &mirror, std::span<const char> bytes, Access access) {
  Lock lock(deviceMutex());
  if (!noteUse(mirror, access) || !mirror.fetch(Mirror::Host, bytes))
    return false;
  if (access == Access::Write)
    mirror.claim(Mirror::Host, bytes);
  return true;
}

void releaseMirror(Mirror *mirror) {
  if (mirror->isExchanged)
    forgetExchanged(*mirror);
  delete mirror;
}

} // namespace oblea::rt::cuda
