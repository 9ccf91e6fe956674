// A tensor is a view of a storage, which other tensors may share.
#pragma once

#include "runtime/object/Object.h"
#include "runtime/system/BufferPool.h"
#include "runtime/tensor/Layout.h"

namespace oblea::rt {

enum class Access : uint8_t { Read, Write };

class Packing;

namespace cuda {
class Mirror;
void releaseMirror(Mirror *mirror);
/// Whether the device has any memory on loan; see `cuda/Loans.h`.
inline constinit std::atomic<bool> hasLoans = false;
} // namespace cuda

struct Storage {
  std::atomic<int64_t> references;
  Block block;
  int64_t bytes;
  /// From when a GPU first uses it. The block may then be out of date.
  cuda::Mirror *mirror = nullptr;
  /// Set if the memory is an embedder's, which other storages may cover too. It then disposes of
  /// the storage.
  void (*giveBack)(Storage *storage) = nullptr;
  /// Set if the block is only a workspace for elements in packed records.
  const Packing *packing = nullptr;
  /// How many pointers into the block an embedder has that it will give up again.
  std::atomic<int64_t> mappings = 0;
  /// Whether it has one that it may keep.
  std::atomic<bool> isViewed = false;

  /// With `giveBack`: the embedder's memory is the mirror's, and the block is ours.
  bool isBorrowedOnDevice = false;

  /// Whether an embedder can see the host's memory.
  bool isShared() const { return (giveBack && !isBorrowedOnDevice) || mappings > 0 || isViewed; }
  bool mayBeOnDevice() const { return mirror || (cuda::hasLoans && isShared()); }
};

void releaseStorage(Storage *storage);

struct Tensor : Object {
  Storage *storage;
  /// The first element.
  char *data;
  Layout layout;
  bool readOnly;

  DType dtype() const { return type->dtype; }
  char *address(int64_t offset) const { return data + offset * byteSize(dtype()); }
  /// In bytes. Only an embedder's memory has any.
  int64_t misalignment() const { return std::bit_cast<int64_t>(data) % byteSize(dtype()); }
  /// From the lowest element to the end of the highest.
  std::span<const char> bytes() const;
  /// The same, but where the elements of packed records really are.
  std::span<const char> bytesAtHome() const;

  /// Must succeed before the host touches the elements of a tensor that it has not just made.
  [[nodiscard]] bool onHost(Access access) const {
    return isSimplyOnHost() || bringToHost(data, layout, access);
  }
  /// The same for one element.
  [[nodiscard]] bool onHost(char *element, Access access) const {
    return isSimplyOnHost() || bringToHost(element, Layout(), access);
  }
  /// Must follow when the host has written to the elements, or to one.
  void finishWrite() const;
  void finishWrite(char *element) const;

private:
  bool isSimplyOnHost() const { return !storage->packing && !storage->mayBeOnDevice(); }
  bool bringToHost(char *first, const Layout &part, Access access) const;
};

/// A row-major tensor with undefined contents; fails with null.
Tensor *newTensor(DType type, const Layout &layout, Need need = Need::Memory);

/// Shares the storage of `source`, starting `offset` elements after its first one.
Tensor *newView(const Tensor &source, const Layout &layout, int64_t offset, bool readOnly);

/// Copies between two layouts of one shape that do not overlap.
void copyElements(DType type, char *target, const Layout &targetLayout, const char *source,
                  const Layout &sourceLayout);

bool failReadOnly();

} // namespace oblea::rt
