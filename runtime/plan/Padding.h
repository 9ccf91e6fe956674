// Runs an eager operation on shapes that it has no plan for. Each tensor is copied into the corner
// of one whose extents are powers of two, and one plan with open lengths serves all that fit there.
// A slice with enough memory after it needs no copy. For a small tensor the copies cost far less
// than planning. The bits are those of its own plan.
#pragma once

#include "runtime/plan/Callable.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {

class Padding {
public:
  /// An operation plans this many shapes before it pads any.
  static constexpr int64_t mostUnpadded = 16;
  /// The most elements of a tensor that is worth copying.
  static constexpr int64_t largest = 1 << 16;

  Padding(const std::vector<const TypeInfo *> &parameters, const Planner &planner,
          bool writesFirstArgument);

  /// `exactly` plans and runs the call as it is. It takes over where padding does not serve, and
  /// for a shape that keeps coming back.
  bool call(Slot *result, const Slot *arguments, const std::function<bool()> &exactly);

private:
  /// Null unless the argument is a tensor.
  Tensor *tensorAt(const Slot *arguments, size_t number) const;
  bool isWorthPadding(const Slot *arguments);
  bool callPadded(Slot *result, const Slot *arguments);

  const std::vector<const TypeInfo *> &parameters;
  bool writesFirstArgument;
  Callable padded;
  std::atomic<int64_t> misses = 0;
  /// How often a padded call has failed where the exact one has not.
  std::atomic<int64_t> refusals = 0;
  /// Recent shapes: a hash in the high bits of each, and a count in the low ones.
  std::array<std::atomic<uint32_t>, 64> recent{};
};

} // namespace oblea::rt
