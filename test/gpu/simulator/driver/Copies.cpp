// Allocation and copies. Each returns as early as the driver's documentation allows.
#include "test/gpu/simulator/driver/Driver.h"

#include <cstring>

namespace oblea::sim {
namespace {

constexpr Handle legacyStream = 0;

bool isPinned(Context &context, const void *host, size_t bytes) {
  require(host && !Memory::isDeviceAddress(reinterpret_cast<uintptr_t>(host)),
          "not a host address");
  auto next = context.pinned.upper_bound(static_cast<const char *>(host));
  if (next == context.pinned.begin())
    return false;
  const auto &[start, block] = *std::prev(next);
  size_t offset = reinterpret_cast<uintptr_t>(host) - reinterpret_cast<uintptr_t>(start);
  if (offset >= block.size())
    return false;
  require(bytes <= block.size() - offset, "the copy goes beyond the pinned allocation");
  return true;
}

/// Stays valid while work is pending, because freeing waits for all of it.
struct Range {
  Range(Context &context, uint64_t address, size_t bytes) {
    Allocation &allocation = context.memory.find(address, bytes);
    storage = &allocation.storage;
    offset = address - allocation.address;
  }
  Storage *storage;
  uint64_t offset;
};

Result transfer(const char *symbol, Handle stream, size_t bytes,
                const std::function<void(Context &)> &body) {
  return call(symbol, [&](Context &context) {
    context.stream(stream);
    driver().amount = bytes;
    if (bytes)
      body(context);
  });
}

Result upload(const char *symbol, uint64_t device, const void *host, size_t bytes, Handle stream,
              bool isAsynchronous) {
  return transfer(symbol, stream, bytes, [&](Context &context) {
    Range to(context, device, bytes);
    const char *from = static_cast<const char *>(host);
    // Pinned memory is read when the copy's turn comes, and any other is staged now.
    bool pinned = isPinned(context, host, bytes);
    if (!pinned && !isAsynchronous)
      context.finish(context.enqueue(stream, {}));
    WorkPointer copy =
        context.enqueue(stream, [=, staged = std::vector(from, pinned ? from : from + bytes)] {
          std::memcpy(to.storage->data() + to.offset, pinned ? from : staged.data(), bytes);
          to.storage->markWritten(to.offset, bytes);
        });
    if (pinned && !isAsynchronous)
      context.finish(copy);
  });
}

Result download(const char *symbol, void *host, uint64_t device, size_t bytes, Handle stream,
                bool isAsynchronous) {
  return transfer(symbol, stream, bytes, [&](Context &context) {
    Range from(context, device, bytes);
    isPinned(context, host, bytes);
    WorkPointer copy = context.enqueue(
        stream, [=] { from.storage->copyOut(static_cast<char *>(host), from.offset, bytes); });
    if (!isAsynchronous)
      context.finish(copy);
  });
}

Result duplicate(const char *symbol, uint64_t target, uint64_t source, size_t bytes,
                 Handle stream) {
  return transfer(symbol, stream, bytes, [&](Context &context) {
    Range to(context, target, bytes), from(context, source, bytes);
    require(target + bytes <= source || source + bytes <= target, "the ranges overlap");
    context.enqueue(stream,
                    [=] { to.storage->copyFrom(to.offset, *from.storage, from.offset, bytes); });
  });
}

Result fill(const char *symbol, uint64_t device, unsigned char value, size_t bytes, Handle stream) {
  return transfer(symbol, stream, bytes, [&](Context &context) {
    Range to(context, device, bytes);
    context.enqueue(stream, [=] {
      std::memset(to.storage->data() + to.offset, value, bytes);
      to.storage->markWritten(to.offset, bytes);
    });
  });
}

} // namespace

DRIVER_FUNCTION cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  return call(__func__, [&](Context &context) {
    require(address && bytes, "needs a place for the address, and at least one byte");
    driver().amount = bytes;
    *address = context.memory.allocate(bytes, Allocation::Heap);
  });
}

DRIVER_FUNCTION cuMemFree_v2(uint64_t address) {
  return call(__func__, [&](Context &context) {
    if (!address)
      return;
    const Allocation &allocation = context.memory.find(address, 0);
    require(allocation.address == address && allocation.kind == Allocation::Heap,
            "not an address from cuMemAlloc");
    context.finishAll();
    driver().amount = allocation.storage.size();
    context.memory.free(address);
  });
}

DRIVER_FUNCTION cuMemGetInfo_v2(size_t *available, size_t *total) {
  return call(__func__, [&](Context &context) {
    place(available) = context.memory.available();
    place(total) = driver().settings.memory;
  });
}

DRIVER_FUNCTION cuMemAllocHost_v2(void **host, size_t bytes) {
  return call(__func__, [&](Context &context) {
    require(host && bytes, "needs a place for the address, and at least one byte");
    driver().amount = bytes;
    if (bytes > driver().settings.memory)
      throw Failure{Result::OutOfMemory};
    std::vector<char> block(bytes, '\xff');
    char *start = block.data();
    context.pinned.emplace(start, std::move(block));
    *host = start;
  });
}

DRIVER_FUNCTION cuMemFreeHost(void *host) {
  return call(__func__, [&](Context &context) {
    auto found = context.pinned.find(static_cast<char *>(host));
    require(found != context.pinned.end(), "not an address from cuMemAllocHost");
    context.finishAll();
    driver().amount = found->second.size();
    context.pinned.erase(found);
  });
}

DRIVER_FUNCTION cuMemcpyHtoD_v2(uint64_t device, const void *host, size_t bytes) {
  return upload(__func__, device, host, bytes, legacyStream, false);
}

DRIVER_FUNCTION cuMemcpyHtoDAsync_v2(uint64_t device, const void *host, size_t bytes,
                                     Handle stream) {
  return upload(__func__, device, host, bytes, stream, true);
}

DRIVER_FUNCTION cuMemcpyDtoH_v2(void *host, uint64_t device, size_t bytes) {
  return download(__func__, host, device, bytes, legacyStream, false);
}

DRIVER_FUNCTION cuMemcpyDtoHAsync_v2(void *host, uint64_t device, size_t bytes, Handle stream) {
  return download(__func__, host, device, bytes, stream, true);
}

DRIVER_FUNCTION cuMemcpyDtoD_v2(uint64_t target, uint64_t source, size_t bytes) {
  return duplicate(__func__, target, source, bytes, legacyStream);
}

DRIVER_FUNCTION cuMemcpyDtoDAsync_v2(uint64_t target, uint64_t source, size_t bytes,
                                     Handle stream) {
  return duplicate(__func__, target, source, bytes, stream);
}

DRIVER_FUNCTION cuMemsetD8_v2(uint64_t device, unsigned char value, size_t bytes) {
  return fill(__func__, device, value, bytes, legacyStream);
}

DRIVER_FUNCTION cuMemsetD8Async(uint64_t device, unsigned char value, size_t bytes, Handle stream) {
  return fill(__func__, device, value, bytes, stream);
}

} // namespace oblea::sim
