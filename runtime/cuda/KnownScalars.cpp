#include "runtime/cuda/KnownScalars.h"

namespace oblea::rt::cuda {

std::optional<Slot> KnownScalars::find(Address address, int64_t bytes) const {
  auto found = scalars.find(address);
  return found != scalars.end() && bytes <= found->second.bytes ? std::optional(found->second.value)
                                                                : std::nullopt;
}

void KnownScalars::note(Address address, int64_t bytes, std::optional<Slot> value) {
  if (bytes == 0)
    return;
  auto first = scalars.lower_bound(address);
  if (first != scalars.begin() &&
      std::prev(first)->first + std::prev(first)->second.bytes > address)
    --first;
  scalars.erase(first, scalars.lower_bound(address + bytes));
  if (value)
    scalars[address] = {*value, bytes};
}

void KnownScalars::follow(const Formulas &formulas,
                          std::span<const std::pair<Address, int64_t>> buffers, size_t inputCount) {
  auto compute = [&](const Instruction &step) -> std::optional<Slot> {
    if (step.opcode == Opcode::Constant)
      return step.immediate;
    if (step.opcode == Opcode::Argument) {
      std::optional<Slot> bits = find(buffers[step.immediate].first, byteSize(step.type));
      return bits ? std::optional(loadScalar(step.type, reinterpret_cast<const char *>(&*bits)))
                  : std::nullopt;
    }
    auto [a, b, c] = std::array{slots[step.a], slots[step.b], slots[step.c]};
    if (step.opcode == Opcode::Select && a)
      return *a ? b : c;
    // What a kernel makes of a division by zero matters only to the check that follows.
    bool divides = step.opcode == Opcode::Div || step.opcode == Opcode::Rem;
    return a && b && c && !(divides && *b == 0)
               ? std::optional(computeInteger(step.opcode, step.type, *a, *b, *c))
               : std::nullopt;
  };
  slots.clear();
  for (const Instruction &step : formulas.code)
    slots.push_back(compute(step));
  for (auto [address, bytes] : buffers.subspan(inputCount))
    note(address, bytes, std::nullopt);
  for (auto [position, slot] : formulas.results)
    note(buffers[position].first, buffers[position].second, slots[slot]);
}

} // namespace oblea::rt::cuda
