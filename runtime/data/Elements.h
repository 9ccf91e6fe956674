// Arrays as files store them, and their way into and out of tensors. Everything fails through
// `rt::fail`; follow a failure with `failIn`.
#pragma once

#include "runtime/Tensor.h"
#include "runtime/data/Bytes.h"

namespace oblea::rt::data {

/// The language's types, in the order of `DType`, and then those that only files have.
enum class StoredType : uint8_t {
  Bool,
  UInt8,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Int8,
  Int16,
  UInt16,
  UInt32,
  UInt64
};

constexpr StoredType storedAs(DType type) { return static_cast<StoredType>(type); }
static_assert(storedAs(DType::Float64) == StoredType::Float64);

constexpr bool isFloat(StoredType type) {
  return type >= StoredType::Float16 && type <= StoredType::Float64;
}

int64_t byteSize(StoredType type);
std::string_view nameOf(StoredType type);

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
