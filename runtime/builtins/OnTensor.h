// For the builtins whose first argument is a tensor.
#pragma once

#include "runtime/builtins/Builtins.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt {

using TensorBuiltin = bool (*)(Slot *result, Tensor &tensor, std::span<const Slot> rest,
                               const CallTypes &types);

template <TensorBuiltin Body>
bool onTensor(Slot *result, const Slot *arguments, const CallTypes &types) {
  if (!arguments[0])
    return failNull("tensor");
  return Body(result, *asObject<Tensor>(arguments[0]), {arguments + 1, types.arguments.size() - 1},
              types);
}

/// The items of an array. Fails if it is null.
inline std::optional<std::vector<int64_t>> integersOf(Slot slot) {
  auto *array = asObject<Array>(slot);
  if (!array) {
    failNull("array");
    return std::nullopt;
  }
  std::vector<int64_t> integers(array->count);
  for (int64_t i = 0; i < array->count; ++i)
    integers[i] = array->at(i);
  return integers;
}

} // namespace oblea::rt
