// Arrays as files store them, and their way into and out of tensors. Everything fails through
// `rt::fail`; follow a failure with `failIn`.
#pragma once

#include "runtime/data/Bytes.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::rt::data {

/// The integers that only files have, as in DTypes.def.
#define OBLEA_FILE_TYPES(VISIT)                                                                    \
  VISIT(UInt16, "uint16", Unsigned, uint16_t)                                                      \
  VISIT(UInt32, "uint32", Unsigned, uint32_t)                                                      \
  VISIT(UInt64, "uint64", Unsigned, uint64_t)

/// The language's types, and then those.
enum class StoredType : uint8_t {
#define OBLEA_DTYPE(name, spelling, numberClass, Type) name,
#include "runtime/object/DTypes.def"
#define OBLEA_STORED_TYPE(name, spelling, numberClass, Type) name,
  OBLEA_FILE_TYPES(OBLEA_STORED_TYPE)
#undef OBLEA_STORED_TYPE
};

struct StoredTypeInfo {
  StoredType type;
  std::string_view name;
  NumberClass numberClass;
  int64_t bytes;
};

inline constexpr StoredTypeInfo allStoredTypes[] = {
#define OBLEA_STORED_TYPE(name, spelling, numberClass, Type)                                       \
  {StoredType::name, spelling, NumberClass::numberClass, sizeof(Type)},
#define OBLEA_DTYPE OBLEA_STORED_TYPE
#include "runtime/object/DTypes.def"
    OBLEA_FILE_TYPES(OBLEA_STORED_TYPE)
#undef OBLEA_STORED_TYPE
};

constexpr StoredType storedAs(DType type) { return static_cast<StoredType>(type); }
constexpr const StoredTypeInfo &infoOf(StoredType type) {
  return allStoredTypes[static_cast<int>(type)];
}
constexpr bool isFloat(StoredType type) { return rt::isFloat(infoOf(type).numberClass); }
constexpr int64_t byteSize(StoredType type) { return infoOf(type).bytes; }
constexpr std::string_view nameOf(StoredType type) { return infoOf(type).name; }

struct StoredArray {
  StoredType type = StoredType::UInt8;
  std::vector<int64_t> shape;
  /// Borrowed, and not necessarily aligned.
  std::string_view bytes;
  bool bigEndian = false;
  bool columnMajor = false;
};

/// Checks that a tensor can have this shape, and that its elements take exactly `bytes`.
bool checkExtent(StoredType type, Dims shape, int64_t bytes);

/// Fails at the first byte that is neither 0 nor 1.
bool checkBooleans(std::string_view bytes);

/// Writes the elements in their stored order. A float type rounds to nearest, but refuses to
/// overflow; the others refuse whatever they do not hold exactly.
bool convertElements(const StoredArray &array, DType type, char *target);

/// A new tensor, converted as above; fails with null.
Tensor *toTensor(const StoredArray &array, DType type);

/// A tensor's elements in row-major order: its own memory if that is how they lie, else `scratch`.
std::optional<std::string_view> elementsOf(const Tensor &tensor, std::optional<Bytes> &scratch);

/// Replaces a tensor's elements with row-major ones of its type. It must be `onHost` for writing.
void overwrite(Tensor &tensor, const char *elements);

} // namespace oblea::rt::data
