// What a loop in host code learns about a tensor before it starts, so that it can reach the
// elements without a call. Whatever these numbers do not allow goes to the builtin, which also
// raises the errors.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace oblea::rt {

struct Tensor;

/// Set for good when a GPU is opened. A tensor's elements may then be elsewhere.
inline constinit std::atomic<bool> isGpuInUse = false;

struct Elements {
  /// An access has up to so many indices. That by a flat position counts as having 0.
  static constexpr size_t mostAxes = 4;

  char *data = nullptr;
  /// These are negative for null, and for an axis that the tensor does not have.
  int64_t size = -1;
  std::array<int64_t, mostAxes> extents = {-1, -1, -1, -1};
  int64_t flatStride = 0;
  std::array<int64_t, mostAxes> strides{};
  /// By the number of indices: what the first must be below, to read and to write.
  std::array<int64_t, mostAxes + 1> readLimits{};
  std::array<int64_t, mostAxes + 1> writeLimits{};
};

/// `tensor` may be null.
void describeElements(const Tensor *tensor, Elements *elements);

} // namespace oblea::rt
