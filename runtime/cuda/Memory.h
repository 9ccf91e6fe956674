// Device memory. Blocks are kept for reuse, because the driver allocates slowly and waits for the
// device when it frees. Releasing a block never calls the driver, and so cannot fail.
#pragma once

#include "runtime/cuda/Driver.h"

#include <initializer_list>
#include <type_traits>

namespace oblea::rt::cuda {

class DeviceBlock {
public:
  DeviceBlock() = default;
  DeviceBlock(const DeviceBlock &) = delete;
  DeviceBlock &operator=(const DeviceBlock &) = delete;
  ~DeviceBlock() { release(); }

  /// The block must be empty. Its contents are undefined, and aligned to 256 bytes.
  bool allocate(int64_t bytes);
  void release();
  /// Zero while it is empty.
  Address address() const { return start; }

private:
  Address start = 0;
  int64_t capacity = 0;
};

/// A plan's block. When memory runs out, every arena but the one last used is emptied.
class Arena : public DeviceBlock {
public:
  Arena();
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena();

  void use();
};

enum class Reclaim : uint8_t { IdleBlocks, Arenas };
/// Gives memory back to the driver.
bool reclaim(Reclaim what);

/// Calls the driver, and again with more memory if that is what it lacks.
template <typename... Parameters>
bool callWithMemory(const Entry<Result(Parameters...)> &entry,
                    std::type_identity_t<Parameters>... arguments) {
  Result result = entry.unchecked(arguments...);
  for (Reclaim what : {Reclaim::IdleBlocks, Reclaim::Arenas}) {
    if (result != Result::OutOfMemory)
      break;
    if (!reclaim(what))
      return false;
    result = entry.unchecked(arguments...);
  }
  return entry.check(result);
}

} // namespace oblea::rt::cuda
