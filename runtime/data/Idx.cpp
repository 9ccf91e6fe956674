#include "runtime/data/Idx.h"

#include "runtime/data/Messages.h"

namespace oblea::rt::data {
namespace {

std::optional<StoredType> typeOf(char code) {
  constexpr std::pair<char, StoredType> types[] = {
      {0x08, StoredType::UInt8}, {0x09, StoredType::Int8},    {0x0B, StoredType::Int16},
      {0x0C, StoredType::Int32}, {0x0D, StoredType::Float32}, {0x0E, StoredType::Float64}};
  for (auto [known, type] : types)
    if (code == known)
      return type;
  return std::nullopt;
}

int64_t bigEndian(std::string_view bytes) {
  int64_t value = 0;
  for (char byte : bytes)
    value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

} // namespace

std::optional<StoredArray> parseIdx(std::string_view bytes) {
  constexpr size_t word = 4;
  bool hasMagic = bytes.size() >= word && bytes[0] == 0 && bytes[1] == 0;
  std::optional<StoredType> type = hasMagic ? typeOf(bytes[2]) : std::nullopt;
  if (!type)
    return refuse("expected an IDX file, which starts with two zero bytes and a type code, found " +
                  quote(bytes.substr(0, 16)));
  size_t headerSize = word + word * bigEndian(bytes.substr(3, 1));
  if (bytes.size() < headerSize)
    return refuse("expected an IDX header of " + std::to_string(headerSize) + " bytes, found " +
                  std::to_string(bytes.size()));
  StoredArray array{.type = *type, .bytes = bytes.substr(headerSize), .bigEndian = true};
  for (size_t at = word; at < headerSize; at += word)
    array.shape.push_back(bigEndian(bytes.substr(at, word)));
  if (!checkExtent(array.type, array.shape, std::ssize(array.bytes)))
    return std::nullopt;
  return array;
}

} // namespace oblea::rt::data
