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

  /// Gives a storage that has no mirror one in an embedder's memory, which holds the contents.
  static void borrow(Storage &storage, Address start);

  Address addressOf(const char *byte) const { return start + (byte - host); }
  std::span<const char> bytes() const { return {host, static_cast<size_t>(size)}; }
  /// Brings the pages of these bytes up to date on one side.
  bool fetch(Side side, std::span<const char> bytes);
  /// After `fetch`: the side is about to change these bytes.
  void claim(Side side, std::span<const char> bytes);
  /// That side's memory may change unnoticed: the pages that both have become its alone.
  void forgetCopies(Side side, std::span<const char> bytes);

  /// Whether `Exchange.h` knows of it.
  bool isExchanged = false;

private:
  Mirror(const Storage &storage, Side holder);
  std::pair<int64_t, int64_t> pagesOf(std::span<const char> bytes) const;
  void mark(int64_t first, int64_t end, Side side);

  char *host;
  int64_t size;
  DeviceBlock block;
  Address start = 0;
  SmallBuffer<Side, 16> pages;
  /// How many pages each side has, so that the usual case looks at none.
  std::array<int64_t, 3> counts{};
};

/// Before the host touches these bytes of the mirror's storage.
bool bringToHost(Mirror &mirror, std::span<const char> bytes, Access access);

} // namespace oblea::rt::cuda
