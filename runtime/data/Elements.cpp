#include "runtime/data/Elements.h"

#include "runtime/system/Error.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace oblea::rt::data {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Visit> auto withType(StoredType type, Visit visit) {
  switch (type) {
#define OBLEA_STORED_TYPE(name, spelling, numberClass, Type)                                       \
  case StoredType::name:                                                                           \
    return visit(std::type_identity_t<Type>{});
#define OBLEA_DTYPE OBLEA_STORED_TYPE
#include "runtime/object/DTypes.def"
    OBLEA_FILE_TYPES(OBLEA_STORED_TYPE)
#undef OBLEA_STORED_TYPE
  }
}

/// The same value in a standard arithmetic type.
template <typename T> T widen(T value) { return value; }
uint8_t widen(bool value) { return value; }
int16_t widen(int8_t value) { return int16_t{value}; }
float widen(_Float16 value) { return value; }
float widen(BrainFloat16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

template <typename T> auto loadAt(const char *bytes, int64_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return widen(value);
}

/// Rounding this float to a half type gives what rounding `value` itself would.
template <typename From> float roundToOdd(From value) {
  auto nearest = static_cast<float>(value);
  if constexpr (!std::is_same_v<From, float> && sizeof(From) >= sizeof(float)) {
    auto exact = static_cast<long double>(value);
    if (auto bits = std::bit_cast<uint32_t>(nearest); nearest < exact || nearest > exact)
      return std::bit_cast<float>((bits - (std::abs(nearest) > std::abs(exact))) | 1);
  }
  return nearest;
}

template <typename To, typename From> To roundTo(From value) {
  if constexpr (std::is_same_v<To, BrainFloat16>) {
    float single = roundToOdd(value);
    auto bits = std::bit_cast<uint32_t>(single);
    bits = std::isnan(single) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
    return {static_cast<uint16_t>(bits >> 16)};
  } else if constexpr (std::is_same_v<To, _Float16>) {
    return static_cast<To>(roundToOdd(value));
  } else {
    return static_cast<To>(value);
  }
}

/// False if `To` cannot hold the value.
template <typename To, typename From> bool convert(From value, To &result) {
  if constexpr (!std::is_integral_v<To>) {
    result = roundTo<To>(value);
    if constexpr (sizeof(From) == 1)
      return true;
    return !std::isinf(widen(result)) || std::isinf(value);
  } else if constexpr (std::is_integral_v<From>) {
    result = static_cast<To>(value);
    return std::cmp_equal(widen(result), value);
  } else {
    constexpr auto end = static_cast<From>(uint64_t{1} << std::numeric_limits<To>::digits);
    bool inRange = value >= static_cast<From>(std::numeric_limits<To>::min()) && value < end;
    result = static_cast<To>(inRange ? value : 0);
    return inRange && static_cast<From>(result) == value;
  }
}

/// Gives the index of the first element that does not fit, or `count`. The first loop has no exit,
/// so that it vectorizes.
template <typename From, typename To>
int64_t convertRun(const char *source, To *target, int64_t count) {
  unsigned misfits = 0;
  for (int64_t i = 0; i < count; ++i)
    misfits |= !convert(loadAt<From>(source, i), target[i]);
  int64_t first = misfits ? 0 : count;
  while (first < count && convert(loadAt<From>(source, first), target[first]))
    ++first;
  return first;
}

bool failMisfit(const StoredArray &array, int64_t position, const char *element, DType type) {
  std::vector<int64_t> index(array.shape.size());
  for (size_t i = 0; i < index.size(); ++i) {
    size_t axis = array.columnMajor ? i : index.size() - 1 - i;
    index[axis] = position % array.shape[axis];
    position /= array.shape[axis];
  }
  std::string value = withType(array.type, [&]<typename From>(From) {
    char text[32];
    return std::string(text, std::to_chars(text, std::end(text), loadAt<From>(element, 0)).ptr);
  });
  return fail(ErrorCode::Data, "expected a value that " + std::string(nameOf(type)) +
                                   " can hold, found " + value + " at " + toString(index) +
                                   "; the data is " + std::string(nameOf(array.type)));
}

} // namespace

bool checkExtent(StoredType type, Dims shape, int64_t bytes) {
  if (!checkShape(shape))
    return fail(ErrorCode::Data, pendingError().message);
  int64_t expected = Layout::rowMajor(shape).size() * byteSize(type);
  return bytes == expected ||
         fail(ErrorCode::Data, "expected " + std::to_string(expected) + " bytes of data for " +
                                   std::string(nameOf(type)) + " of shape " + toString(shape) +
                                   ", found " + std::to_string(bytes));
}

bool checkBooleans(std::string_view bytes) {
  const auto *bad = std::ranges::find_if(bytes, [](char byte) { return byte & ~1; });
  return bad == bytes.end() ||
         fail(ErrorCode::Data, "expected a boolean byte, 0 or 1, found " +
                                   std::to_string(static_cast<unsigned char>(*bad)) +
                                   " at element " + std::to_string(bad - bytes.begin()));
}

bool convertElements(const StoredArray &array, DType type, char *target) {
  if (array.type == StoredType::Bool && !checkBooleans(array.bytes))
    return false;
  int64_t size = byteSize(array.type);
  constexpr int64_t runBytes = 16 << 10;
  char swapped[runBytes];
  for (int64_t at = 0; at < std::ssize(array.bytes); at += runBytes) {
    const char *source = array.bytes.data() + at;
    int64_t count = std::min(runBytes, std::ssize(array.bytes) - at) / size;
    if (array.bigEndian && size > 1) {
      for (int64_t i = 0; i < count * size; ++i)
        swapped[i] = source[i ^ (size - 1)];
      source = swapped;
    }
    char *run = target + at / size * byteSize(type);
    if (array.type == storedAs(type)) {
      std::memcpy(run, source, count * size);
      continue;
    }
    int64_t done = withType(array.type, [&]<typename From>(From) {
      return withType(type, [&]<typename To>(To) {
        return convertRun<From>(source, reinterpret_cast<To *>(run), count);
      });
    });
    if (done < count)
      return failMisfit(array, at / size + done, source + done * size, type);
  }
  return true;
}

Tensor *toTensor(const StoredArray &array, DType type) {
  Ref<Tensor> tensor(newTensor(type, Layout::rowMajor(array.shape)));
  if (!tensor)
    return nullptr;
  if (!array.columnMajor)
    return convertElements(array, type, tensor->data) ? tensor.take() : nullptr;
  std::optional<Bytes> columns = Bytes::allocate(tensor->layout.size() * byteSize(type));
  if (!columns || !convertElements(array, type, columns->data()))
    return nullptr;
  Layout layout;
  for (int64_t step = 1; int64_t extent : array.shape) {
    layout.append(extent, step);
    step *= extent;
  }
  copyElements(type, tensor->data, tensor->layout, columns->data(), layout);
  return tensor.take();
}

std::optional<std::string_view> elementsOf(const Tensor &tensor, std::optional<Bytes> &scratch) {
  if (!tensor.onHost(Access::Read))
    return std::nullopt;
  int64_t bytes = tensor.layout.size() * byteSize(tensor.dtype());
  if (tensor.layout.isRowMajor())
    return std::string_view(tensor.data, bytes);
  scratch = Bytes::allocate(bytes);
  if (!scratch)
    return std::nullopt;
  copyElements(tensor.dtype(), scratch->data(), Layout::rowMajor(tensor.layout.shape()),
               tensor.data, tensor.layout);
  return scratch->view();
}

void overwrite(Tensor &tensor, const char *elements) {
  copyElements(tensor.dtype(), tensor.data, tensor.layout, elements,
               Layout::rowMajor(tensor.layout.shape()));
  tensor.finishWrite();
}

} // namespace oblea::rt::data
