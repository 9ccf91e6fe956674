// Objects as plain data, from which another process makes ones with the same `Signature`.
#pragma once

#include "runtime/tensor/Tensor.h"

#include <set>

namespace oblea::rt::exported {

struct Snapshot {
  struct Memory {
    int64_t bytes = 0;
    /// Empty if they are left out.
    std::string contents;
  };
  struct Item {
    const TypeInfo *type = nullptr;
    /// Its fields, or an array's items. A reference is the number of an item, or -1.
    std::vector<Slot> slots;
    /// Of a string.
    std::string text;
    /// Of a tensor: its memory's number, and the byte in that at which it starts.
    int64_t memory = 0;
    int64_t offset = 0;
    Layout layout;
    bool readOnly = false;
  };

  std::vector<Memory> memories;
  std::vector<Item> items;
};

/// `objects` must hold all that they reach, and the items have their order.
Snapshot takeSnapshot(std::span<Object *const> objects, const std::set<const Storage *> &leftOut);

/// Gives each item's object. Fails through `rt::fail`.
std::optional<std::vector<Ref<Object>>> restore(const Snapshot &snapshot);

} // namespace oblea::rt::exported
