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
  enum Access : uint8_t { Flat, ByOne, ByTwo };

  char *data = nullptr;
  /// These are negative for null, and for an axis that the tensor does not have.
  int64_t size = -1;
  std::array<int64_t, 2> extents = {-1, -1};
  /// By access: what the first index is multiplied by. The second one's follows.
  std::array<int64_t, 4> strides{};
  /// By access, for reading and then for writing: what the first index must be below.
  std::array<int64_t, 6> limits{};
};

/// `tensor` may be null.
void describeElements(const Tensor *tensor, Elements *elements);

} // namespace oblea::rt
