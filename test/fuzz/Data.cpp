#include "test/fuzz/Data.h"

#include "runtime/data/Gzip.h"
#include "runtime/data/Npy.h"
#include "runtime/system/Decode.h"
#include "runtime/system/Error.h"

namespace oblea::fuzz {

using namespace rt;
using namespace rt::data;

bool explained(bool succeeded) {
  Error error = std::exchange(pendingError(), {});
  if (succeeded)
    return true;
  const std::string &text = error.message;
  require(error.code == ErrorCode::Data && !text.empty(), "a failure is a DATA error", text);
  require(!decodeText(text).firstInvalid &&
              std::ranges::none_of(text, [](unsigned char byte) { return byte < ' '; }),
          "a message is one line of UTF-8", text);
  return false;
}

std::string_view bytesOf(const Tensor &tensor) {
  return {tensor.data, static_cast<size_t>(tensor.layout.size() * byteSize(tensor.dtype()))};
}

static void checkNpyRoundTrip(const Tensor &tensor) {
  std::string file = npyHeader(storedAs(tensor.dtype()), tensor.layout.shape());
  file += bytesOf(tensor);
  std::optional<StoredArray> array = parseNpy(file);
  require(array && array->type == storedAs(tensor.dtype()) && array->bytes == bytesOf(tensor) &&
              std::ranges::equal(array->shape, tensor.layout.shape()),
          "a saved .npy file reads back the same");
}

void checkArray(const StoredArray &array) {
  Ref<Tensor> doubles(toTensor(array, DType::Float64));
  explained(static_cast<bool>(doubles));
  for (const rt::DTypeInfo &info : rt::allDTypes) {
    DType type = info.type;
    Ref<Tensor> tensor(toTensor(array, type));
    if (!explained(static_cast<bool>(tensor)))
      continue;
    require(doubles && std::ranges::equal(tensor->layout.shape(), array.shape),
            "what another type holds, float64 holds too, in the same shape");
    if (type != DType::BFloat16)
      checkNpyRoundTrip(*tensor);
    for (int64_t i = 0; !isFloat(type) && i < tensor->layout.size(); ++i)
      require(static_cast<double>(loadScalar(type, tensor->address(i))) ==
                  toDouble(DType::Float64, loadScalar(DType::Float64, doubles->address(i))),
              "an integer is the number that the file has");
  }
}

void checkArrayFile(std::string_view input, std::optional<StoredArray> (*parse)(std::string_view)) {
  constexpr int64_t unpackedLimit = 64 << 10;
  std::optional<Bytes> unpacked;
  if (isGzip(input)) {
    unpacked = gunzip(input, unpackedLimit);
    if (!explained(unpacked.has_value()) || !unpacked)
      return;
    require(unpacked->size() <= unpackedLimit, "gzip stays within its limit");
    input = unpacked->view();
  }
  std::optional<StoredArray> array = parse(input);
  if (!explained(array.has_value()) || !array)
    return;
  require(array->bytes.end() == input.end(), "the elements end where the file does");
  checkArray(*array);
}

} // namespace oblea::fuzz
