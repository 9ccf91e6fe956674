#include "runtime/DType.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace oblea::rt {
namespace {

template <typename T> Slot loadAs(const void *address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return static_cast<Slot>(value);
}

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

std::string_view nameOf(DType type) {
  constexpr std::string_view names[] = {"boolean", "uint8",    "int32",   "int64",
                                        "float16", "bfloat16", "float32", "float64"};
  return names[static_cast<int>(type)];
}

Slot loadScalar(DType type, const void *address) {
  switch (type) {
  case DType::Bool:
    // As in kernels: an embedder's memory may hold any byte.
    return loadAs<uint8_t>(address) != 0;
  case DType::UInt8:
    return loadAs<uint8_t>(address);
  case DType::Float16:
  case DType::BFloat16:
    return loadAs<uint16_t>(address);
  case DType::Int32:
    return loadAs<int32_t>(address);
  case DType::Float32:
    return loadAs<uint32_t>(address);
  default:
    return loadAs<int64_t>(address);
  }
}

void storeScalar(DType type, void *address, Slot value) {
  switch (byteSize(type)) {
  case 1:
    std::memcpy(address, &value, 1);
    break;
  case 2:
    std::memcpy(address, &value, 2);
    break;
  case 4:
    std::memcpy(address, &value, 4);
    break;
  default:
    std::memcpy(address, &value, 8);
  }
}

double toDouble(DType type, Slot value) {
  switch (type) {
  case DType::Float16:
    return halfToDouble(value);
  case DType::BFloat16:
    return std::bit_cast<float>(static_cast<uint32_t>(value) << 16);
  case DType::Float32:
    return std::bit_cast<float>(static_cast<uint32_t>(value));
  case DType::Float64:
    return std::bit_cast<double>(value);
  default:
    return static_cast<double>(value);
  }
}

Slot wrapInteger(DType type, int64_t value) {
  return type == DType::Bool ? value & 1 : loadScalar(type, &value);
}

} // namespace oblea::rt
