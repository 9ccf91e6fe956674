// Scalars in the device's memory whose values the host knows: counters, conditions on them, and the
// handles of tapes. A loop that depends on no more than these never waits for the device.
#pragma once

#include "runtime/cuda/Driver.h"
#include "runtime/cuda/Program.h"

#include <map>
#include <optional>

namespace oblea::rt::cuda {

class KnownScalars {
public:
  /// In the low bytes.
  std::optional<Slot> find(Address address, int64_t bytes) const;
  /// These bytes are about to be written, with a value if that is known.
  void note(Address address, int64_t bytes, std::optional<Slot> value);
  /// The same for the results of a step, given the address and the size of each of its buffers.
  void follow(const Formulas &formulas, std::span<const std::pair<Address, int64_t>> buffers,
              size_t inputCount);

private:
  struct Scalar {
    Slot value;
    int64_t bytes;
  };

  std::map<Address, Scalar> scalars;
  std::vector<std::optional<Slot>> slots;
};

} // namespace oblea::rt::cuda
