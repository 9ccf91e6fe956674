// The safetensors format: the header's length in 8 bytes, the header in JSON, and then the elements
// of all tensors, little-endian and without gaps. Everything fails through `rt::fail`.
#pragma once

#include "runtime/data/Elements.h"

#include <map>

namespace oblea::rt::data::safetensors {

constexpr int64_t prefixSize = 8;
/// Other readers accept no more.
constexpr int64_t largestHeader = 100'000'000;

struct Entry {
  std::string name;
  /// As the file spells it.
  std::string dtype;
  std::vector<int64_t> shape;
  /// Counted from the end of the header.
  int64_t begin = 0;
  int64_t end = 0;
};

struct Header {
  std::vector<Entry> entries;
  std::map<std::string, std::string> metadata;
};

std::string dtypeOf(StoredType type);

/// Fails for a type or rank that no tensor of ours has. The rest of such a file is still readable.
std::optional<StoredType> checkReadable(const Entry &entry);

/// `prefix` is the first `prefixSize` bytes, or the whole of a shorter file.
std::optional<int64_t> parseHeaderSize(std::string_view prefix, int64_t fileSize);

/// Checks that the names are distinct, and that the entries cover the `dataSize` bytes exactly.
std::optional<Header> parseHeader(std::string_view json, int64_t dataSize);

/// All that precedes the elements, padded to a multiple of 8 bytes.
std::optional<std::string> printHeader(const Header &header);

} // namespace oblea::rt::data::safetensors
