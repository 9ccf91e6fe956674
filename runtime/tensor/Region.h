// Which tensors share elements. `Tree` and `Grad` both decide here, so they agree on what a weight
// is.
#pragma once

#include "runtime/object/DType.h"
#include "runtime/tensor/Layout.h"

#include <vector>

namespace oblea::rt {

/// The memory of a tensor that has elements.
struct Region {
  /// The address of the first element, in bytes from any origin that the regions have in common.
  int64_t start = 0;
  DType type = DType::Float32;
  Layout layout;

  /// The lowest address, and one past the highest.
  int64_t low() const { return start + layout.span().first * byteSize(type); }
  int64_t high() const { return start + layout.span().second * byteSize(type); }
};

/// Whether two indices may name one element, which is `width` steps long.
bool mayOverlapItself(const Layout &layout, int64_t width = 1);

/// Whether they have a byte in common. Two columns of a matrix have none.
bool overlap(const Region &left, const Region &right);

/// Whether an element of one is either an element of the other or apart from them all.
bool haveSameElements(const Region &left, const Region &right);

/// Whether each element of `inner` is one of `outer`, in which no element repeats.
bool contains(const Region &outer, const Region &inner);

/// The numbers of the regions, in groups whose ranges of addresses touch no other group's. The
/// groups come in the order of their addresses, and the numbers in each ascend.
std::vector<std::vector<size_t>> groupByAddress(std::span<const Region> regions);

struct Ownership {
  /// For each region, the largest one that contains it; of equal ones, the first.
  std::vector<size_t> owners;
  /// Two regions that overlap although no region contains both. `owners` is then incomplete.
  std::optional<std::pair<size_t, size_t>> clash;
};

Ownership findOwners(std::span<const Region> regions);

bool failPartialOverlap(const std::string &firstPath, const std::string &secondPath);

} // namespace oblea::rt
