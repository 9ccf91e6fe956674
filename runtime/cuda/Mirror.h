// A storage's copy on the device. Each page is up to date on the host, on the device or on both,
// and moves when the side that lacks it touches it.
#pragma once

#include "runtime/cuda/Memory.h"
#include "runtime/system/SmallBuffer.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt::cuda {

class Mirror {
public:
  enum Side : uint8_t { Host, Device, Both };

  /// The storage's mirror, or a new one that knows its contents to be on side `holder`. Fails with
  /// null.
  static Mirror *of(Storage &storage, Side holder);

  Address addressOf(const char *byte) const { return block.address() + (byte - host); }
  /// Brings the pages of these bytes up to date on one side.
  bool fetch(Side side, std::span<const char> bytes);
  /// After `fetch`: the side is about to change these bytes.
  void claim(Side side, std::span<const char> bytes);
  /// The host's memory may change unnoticed: the pages that both sides have become its alone.
  void forgetCopies(std::span<const char> bytes);

private:
  Mirror(const Storage &storage, Side holder);
  std::pair<int64_t, int64_t> pagesOf(std::span<const char> bytes) const;
  void mark(int64_t first, int64_t end, Side side);

  char *host;
  int64_t size;
  DeviceBlock block;
  SmallBuffer<Side, 16> pages;
  /// How many pages each side has, so that the usual case looks at none.
  std::array<int64_t, 3> counts{};
};

/// Before the host touches these bytes of the mirror's storage.
bool bringToHost(Mirror &mirror, std::span<const char> bytes, Access access);

} // namespace oblea::rt::cuda
