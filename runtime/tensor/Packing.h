// Tensors in an embedder's memory whose strides are no multiple of the element's size, as in a
// field of packed records. Layouts and kernels count in whole elements, so such a tensor points
// into a workspace with a slot for each place at which an element could start:
//
//   home       t 0 0 0 0 t 1 1 1 1 t 2 2 2 2     a unit of 5 bytes
//   workspace  0 0 0 0 1 1 1 1 2 2 2 2
//
// The workspace keeps nothing. Each use first gathers the elements that it needs, and a write
// scatters them again at once. Tensors that share a workspace overlap in it as they do at home.
#pragma once

#include "runtime/tensor/Layout.h"

#include <memory>

namespace oblea::rt {

class Packing {
public:
  /// For elements of `itemSize` bytes at the places that `strides`, in bytes, reach from `first`.
  /// It is a packing in use if one has all those places. Else it is a new one, or null if the
  /// elements need none. Throws `std::bad_alloc`.
  static std::shared_ptr<const Packing> of(char *first, const Layout &strides, int64_t itemSize);

  Packing(char *home, int64_t unit, int64_t slots, int64_t itemSize);
  Packing(const Packing &) = delete;
  Packing &operator=(const Packing &) = delete;
  ~Packing();

  /// How many bytes at home one step in the workspace stands for.
  int64_t unit() const { return unitBytes; }
  char *slotOf(const char *element) const {
    return workspace + (element - home) / unitBytes * itemSize;
  }
  char *homeOf(const char *slot) const { return home + (slot - workspace) / itemSize * unitBytes; }

  /// These take the first slot and the layout of a view of the workspace.
  void gather(char *first, const Layout &layout) const;
  void scatter(char *first, const Layout &layout) const;

private:
  bool hasSlot(const char *element) const;
  template <typename Copy> void forEach(char *first, const Layout &layout, Copy copy) const;

  char *home;
  int64_t unitBytes;
  int64_t slots;
  int64_t itemSize;
  char *workspace;
};

} // namespace oblea::rt
