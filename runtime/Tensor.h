// A tensor is a view of a storage, which other tensors may share.
#pragma once

#include "runtime/BufferPool.h"
#include "runtime/Layout.h"
#include "runtime/Object.h"

namespace oblea::rt {

struct Storage {
  std::atomic<int64_t> references;
  Block block;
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
};

/// A row-major tensor with undefined contents; fails with null.
Tensor *newTensor(DType type, const Layout &layout);

/// Shares the storage of `source`, starting `offset` elements after its first one.
Tensor *newView(const Tensor &source, const Layout &layout, int64_t offset, bool readOnly);

/// Copies between two layouts of one shape that do not overlap.
void copyElements(DType type, char *target, const Layout &targetLayout, const char *source,
                  const Layout &sourceLayout);

bool failReadOnly();

} // namespace oblea::rt
