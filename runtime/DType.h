// Element types, and scalars as they travel between generated code and the runtime.
#pragma once

#include <cstdint>
#include <string_view>

namespace oblea::rt {

enum class DType : uint8_t { Bool, UInt8, Int32, Int64, Float16, BFloat16, Float32, Float64 };

/// One value of any type. Integers are extended to 64 bits, a float keeps its bits in the low
/// bytes, and a reference is a pointer. So a slot's address is also its scalar's address.
using Slot = int64_t;

constexpr int64_t byteSize(DType type) {
  constexpr int64_t sizes[] = {1, 1, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(type)];
}

constexpr bool isFloat(DType type) { return type >= DType::Float16; }

/// The type's name in the language.
std::string_view nameOf(DType type);

Slot loadScalar(DType type, const void *address);
void storeScalar(DType type, void *address, Slot value);

/// Exact for floats.
double toDouble(DType type, Slot value);

/// Wraps `value` into the range of the integer type.
Slot wrapInteger(DType type, int64_t value);

} // namespace oblea::rt
