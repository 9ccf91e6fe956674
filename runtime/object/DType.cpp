#include "runtime/object/DType.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace oblea::rt {
namespace {

double halfToDouble(Slot bits) {
  int exponent = static_cast<int>(bits >> 10) & 31;
  auto fraction = static_cast<double>(bits & 1023);
  double magnitude = exponent == 0    ? std::ldexp(fraction, -24)
                     : exponent != 31 ? std::ldexp(fraction + 1024, exponent - 25)
                     : fraction == 0  ? INFINITY
                                      : NAN;
  return bits & 0x8000 ? -magnitude : magnitude;
}

} // namespace

Slot loadScalar(DType type, const void *address) {
  return withType(type, [&]<typename T>(T) -> Slot {
    // As in kernels: an embedder's memory may hold any byte for a boolean.
    if constexpr (std::is_same_v<T, bool>)
      return *static_cast<const uint8_t *>(address) != 0;
    std::conditional_t<std::is_integral_v<T>, T, Slot> value = 0;
    std::memcpy(&value, address, sizeof(T));
    return value;
  });
}

void storeScalar(DType type, void *address, Slot value) {
  withType(type, [&]<typename T>(T) { std::memcpy(address, &value, sizeof(T)); });
}

double toDouble(DType type, Slot value) {
  return withType(type, [&]<typename T>(T) -> double {
    if constexpr (std::is_integral_v<T>)
      return static_cast<double>(value);
    else if constexpr (std::is_same_v<T, _Float16>)
      return halfToDouble(value);
    else if constexpr (std::is_same_v<T, BrainFloat16>)
      return std::bit_cast<float>(static_cast<uint32_t>(value) << 16);
    else if constexpr (std::is_same_v<T, float>)
      return std::bit_cast<float>(static_cast<uint32_t>(value));
    else
      return std::bit_cast<T>(value);
  });
}

Slot wrapInteger(DType type, int64_t value) {
  return type == DType::Bool ? value & 1 : loadScalar(type, &value);
}

} // namespace oblea::rt
