// How a kernel with many short rows sees them. An item is one row or, in a stack of small matrices,
// the few rows of the last axes. Its shape is compiled in.
#pragma once

#include "passes/fusion/KernelStages.h"
#include "llvm/ADT/MapVector.h"

#include <numeric>

namespace oblea {

struct Items {
  /// How the elements of an access get into the order of the points, or out of it.
  enum class Access : char {
    /// They lie in that order.
    Dense = 'd',
    /// All items have the same, so they are copied once. An index is such a pattern plus a number.
    Fixed = 'f',
    /// They lie close together, and are shuffled out of whole vectors. The strides are compiled in.
    Picked = 'p',
    /// Each column lies in order, and the columns are shuffled together.
    Planar = 'l',
    /// One by one.
    Copied = 'c',
    /// A guard or a shift says at each step what is read. Only the offsets are fixed, as for an
    /// index.
    Computed = 'g',
    /// The same without a shift, where they lie in order.
    Guarded = 'm',
  };

  /// Null unless code for this shape pays.
  static std::optional<Items> find(ir::KernelOp kernel, const KernelStages &stages);

  int64_t rows() const { return ir::sizeOf(stack); }
  /// The fewest rows that are whole items and whole vectors.
  int64_t period(int64_t lanes) const { return folds ? rows() * lanes : std::lcm(rows(), lanes); }
  /// How many of its elements a row has.
  int64_t lengthOf(Operation *access) const {
    return stages->levelOf(access) == KernelStages::PerPoint ? columns : 1;
  }
  /// Where its elements of so many rows lie, from the first item's.
  Shape offsetsOf(Operation *access, int64_t count) const;
  /// What the code depends on, beyond the kernel's signature.
  std::string key() const;

  const KernelStages *stages;
  /// The kernel's axis that goes from item to item. `stack` has the extents between it and the
  /// columns.
  size_t axis = 0;
  Shape stack;
  int64_t columns = 0;
  /// Each item is a group of the kernel, whose columns are reduced. The groups then count as rows.
  bool folds = false;
  /// The loads, stores and indices that are not the same at all points.
  llvm::MapVector<Operation *, Access> accesses;
};

} // namespace oblea
