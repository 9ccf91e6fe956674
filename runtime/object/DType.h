// Element types, and scalars as they travel between generated code and the runtime.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace oblea::rt {

enum class NumberClass : uint8_t { Boolean, Unsigned, Signed, Float, BrainFloat };

/// The upper half of a float32.
struct BrainFloat16 {
  uint16_t bits;
};

enum class DType : uint8_t {
#define OBLEA_DTYPE(name, spelling, numberClass, Type) name,
#include "runtime/object/DTypes.def"
};

struct DTypeInfo {
  DType type;
  std::string_view name;
  NumberClass numberClass;
  int64_t bytes;
};

inline constexpr DTypeInfo allDTypes[] = {
#define OBLEA_DTYPE(name, spelling, numberClass, Type)                                             \
  {DType::name, spelling, NumberClass::numberClass, sizeof(Type)},
#include "runtime/object/DTypes.def"
};

constexpr const DTypeInfo &infoOf(DType type) { return allDTypes[static_cast<int>(type)]; }

/// Calls `visit` with a value of the C++ type that stands for `type`.
template <typename Visit> auto withType(DType type, Visit visit) {
  switch (type) {
#define OBLEA_DTYPE(name, spelling, numberClass, Type)                                             \
  case DType::name:                                                                                \
    return visit(std::type_identity_t<Type>{});
#include "runtime/object/DTypes.def"
  }
}

/// One value of any type. Integers are extended to 64 bits, a float keeps its bits in the low
/// bytes, and a reference is a pointer. So a slot's address is also its scalar's address.
using Slot = int64_t;

constexpr int64_t byteSize(DType type) { return infoOf(type).bytes; }
constexpr NumberClass classOf(DType type) { return infoOf(type).numberClass; }
constexpr bool isFloat(NumberClass numbers) {
  return numbers == NumberClass::Float || numbers == NumberClass::BrainFloat;
}
constexpr bool isFloat(DType type) { return isFloat(classOf(type)); }

/// The type's name in the language.
constexpr std::string_view nameOf(DType type) { return infoOf(type).name; }

constexpr std::optional<DType> findDType(std::string_view name) {
  for (const DTypeInfo &info : allDTypes)
    if (info.name == name)
      return info.type;
  return std::nullopt;
}

constexpr std::optional<DType> findDType(NumberClass numbers, int64_t bytes) {
  for (const DTypeInfo &info : allDTypes)
    if (info.numberClass == numbers && info.bytes == bytes)
      return info.type;
  return std::nullopt;
}

Slot loadScalar(DType type, const void *address);
void storeScalar(DType type, void *address, Slot value);

/// Exact for floats.
double toDouble(DType type, Slot value);

/// Wraps `value` into the range of the integer type.
Slot wrapInteger(DType type, int64_t value);

} // namespace oblea::rt
