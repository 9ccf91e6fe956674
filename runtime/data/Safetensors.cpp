#include "runtime/data/Safetensors.h"

#include "runtime/data/Messages.h"
#include "runtime/system/Error.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

namespace oblea::rt::data::safetensors {
namespace {

using Json = nlohmann::json;

constexpr std::string_view metadataKey = "__metadata__";

/// Builds the header from the parser's events. A JSON tree would lose the order of the entries and
/// hide repeated names, and take far more memory than the file.
class HeaderReader final : public Json::json_sax_t {
public:
  Header header;

  bool start_object(size_t) override {
    if (depth == 1 && !inMetadata()) {
      header.entries.push_back({.name = name});
      fields.clear();
      offsets.clear();
    }
    return enter(depth <= 1, "an object");
  }

  bool key(std::string &text) override {
    if (depth > 2)
      return true;
    (depth == 1 ? name : field) = text;
    return (depth == 1 ? names : fields).insert(text).second || (depth == 2 && inMetadata()) ||
           fail(ErrorCode::Data, "the safetensors header has the key " + quote(text) + " twice");
  }

  bool end_object() override {
    if (--depth != 1 || inMetadata())
      return true;
    if (!fields.contains("dtype") || !fields.contains("shape") || offsets.size() != 2)
      return fail(ErrorCode::Data, "expected a dtype, a shape and two data_offsets for " +
                                       quote(name) + " in the safetensors header");
    header.entries.back().begin = offsets[0];
    header.entries.back().end = offsets[1];
    return true;
  }

  bool start_array(size_t) override {
    return enter(depth == 2 && !inMetadata() && field != "dtype", "a list");
  }

  bool end_array() override {
    --depth;
    return true;
  }

  bool string(std::string &text) override {
    if (depth == 2 && inMetadata())
      header.metadata[field] = text;
    else if (depth == 2 && field == "dtype")
      header.entries.back().dtype = text;
    else
      return unexpected(quote(text));
    return true;
  }

  bool number_unsigned(uint64_t number) override {
    if (depth != 3 || inUnknownField() || !std::in_range<int64_t>(number))
      return unexpected(std::to_string(number));
    (field == "shape" ? header.entries.back().shape : offsets).push_back(number);
    return true;
  }

  bool null() override { return (depth == 1 && inMetadata()) || unexpected("null"); }
  bool boolean(bool) override { return unexpected("a boolean"); }
  bool number_integer(int64_t number) override { return unexpected(std::to_string(number)); }
  bool number_float(double, const std::string &text) override { return unexpected(quote(text)); }
  bool binary(Json::binary_t &) override { return unexpected("binary data"); }

  bool parse_error(size_t position, const std::string &, const Json::exception &) override {
    return fail(ErrorCode::Data,
                "the safetensors header is not valid JSON at its byte " + std::to_string(position));
  }

private:
  bool inMetadata() const { return name == metadataKey; }

  bool inUnknownField() const {
    return depth >= 2 && !inMetadata() && field != "dtype" && field != "shape" &&
           field != "data_offsets";
  }

  bool enter(bool expected, const std::string &what) {
    bool accepted = expected || unexpected(what);
    ++depth;
    return accepted;
  }

  /// Fields that the format may gain are skipped.
  bool unexpected(const std::string &what) const {
    if (inUnknownField())
      return true;
    std::string place = depth == 0   ? "at its start"
                        : depth == 1 ? "for " + quote(name)
                                     : "in the " + quote(field) + " of " + quote(name);
    return fail(ErrorCode::Data, "the safetensors header cannot have " + what + " " + place);
  }

  int64_t depth = 0;
  std::string name, field;
  std::set<std::string> names, fields;
  std::vector<int64_t> offsets;
};

std::optional<StoredType> typeOf(const Entry &entry) {
  for (const StoredTypeInfo &info : allStoredTypes)
    if (dtypeOf(info.type) == entry.dtype)
      return info.type;
  return std::nullopt;
}

bool checkCoverage(const Header &header, int64_t dataSize) {
  std::vector<const Entry *> order;
  order.reserve(header.entries.size());
  for (const Entry &entry : header.entries)
    order.push_back(&entry);
  std::ranges::sort(order, {},
                    [](const Entry *entry) { return std::pair(entry->begin, entry->end); });
  int64_t end = 0;
  for (const Entry *entry : order) {
    if (entry->begin != end || entry->end < end)
      return fail(ErrorCode::Data, "expected the data of " + quote(entry->name) +
                                       " to run from offset " + std::to_string(end) + ", found " +
                                       toString(std::array{entry->begin, entry->end}));
    end = entry->end;
  }
  return end == dataSize ||
         fail(ErrorCode::Data, "expected " + std::to_string(end) +
                                   " bytes after the header, found " + std::to_string(dataSize));
}

std::string jsonString(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace

std::string dtypeOf(StoredType type) {
  std::string bits = std::to_string(8 * byteSize(type));
  switch (infoOf(type).numberClass) {
  case NumberClass::Boolean:
    return "BOOL";
  case NumberClass::Unsigned:
    return "U" + bits;
  case NumberClass::Signed:
    return "I" + bits;
  case NumberClass::Float:
    return "F" + bits;
  case NumberClass::BrainFloat:
    return "BF" + bits;
  }
}

std::optional<StoredType> checkReadable(const Entry &entry) {
  std::optional<StoredType> type = typeOf(entry);
  if (!type)
    return refuse("expected booleans, integers or floats of 16 to 64 bits, found the type " +
                  quote(entry.dtype));
  return checkExtent(*type, entry.shape, entry.end - entry.begin) ? type : std::nullopt;
}

std::optional<int64_t> parseHeaderSize(std::string_view prefix, int64_t fileSize) {
  uint64_t size = 0;
  prefix.copy(reinterpret_cast<char *>(&size), sizeof size);
  if (fileSize < prefixSize || size > largestHeader)
    return refuse(
        "expected a safetensors file, which starts with the length of its header, found " +
        quote(prefix));
  if (std::cmp_greater(size, fileSize - prefixSize))
    return refuse("expected a safetensors header of " + std::to_string(size) + " bytes, found " +
                  std::to_string(fileSize - prefixSize));
  return size;
}

std::optional<Header> parseHeader(std::string_view json, int64_t dataSize) {
  HeaderReader reader;
  if (!Json::sax_parse(json, &reader) || !checkCoverage(reader.header, dataSize))
    return std::nullopt;
  for (const Entry &entry : reader.header.entries) {
    if (typeOf(entry) && entry.shape.size() <= maxRank && !checkReadable(entry)) {
      failIn(entry.name);
      return std::nullopt;
    }
  }
  return std::move(reader.header);
}

std::optional<std::string> printHeader(const Header &header) {
  std::string json = "{" + jsonString(metadataKey) + ":{";
  for (const auto &[key, value] : header.metadata)
    json += (json.back() == '{' ? "" : ",") + jsonString(key) + ":" + jsonString(value);
  json += '}';
  std::set<std::string_view> names = {metadataKey};
  for (const Entry &entry : header.entries) {
    if (!names.insert(entry.name).second)
      return refuse("the name " + quote(entry.name) + " is taken; rename that field");
    json += "," + jsonString(entry.name) + R"(:{"dtype":)" + jsonString(entry.dtype) +
            R"(,"shape":)" + toString(entry.shape) + R"(,"data_offsets":)" +
            toString(std::array{entry.begin, entry.end}) + "}";
  }
  json += '}';
  int64_t size = roundUp(std::ssize(json), prefixSize);
  if (size > largestHeader)
    return refuse("expected a header of at most " + std::to_string(largestHeader) +
                  " bytes, but these names need " + std::to_string(size));
  json.resize(size, ' ');
  return std::string(reinterpret_cast<const char *>(&size), sizeof size) + json;
}

} // namespace oblea::rt::data::safetensors
