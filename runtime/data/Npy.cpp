#include "runtime/data/Npy.h"

#include "runtime/data/Messages.h"
#include "runtime/system/Error.h"

#include <charconv>
#include <cstring>

namespace oblea::rt::data {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

struct TypeCode {
  std::string_view code;
  StoredType type;
};

constexpr TypeCode typeCodes[] = {
    {"b1", StoredType::Bool},    {"u1", StoredType::UInt8},   {"u2", StoredType::UInt16},
    {"u4", StoredType::UInt32},  {"u8", StoredType::UInt64},  {"i1", StoredType::Int8},
    {"i2", StoredType::Int16},   {"i4", StoredType::Int32},   {"i8", StoredType::Int64},
    {"f2", StoredType::Float16}, {"f4", StoredType::Float32}, {"f8", StoredType::Float64}};

/// Reads the few Python literals that the header of a plain array holds.
class HeaderParser {
public:
  HeaderParser(std::string_view text, StoredArray &array) : rest(text), array(array) {}

  bool parse() {
    bool hasType = false;
    bool hasOrder = false;
    bool hasShape = false;
    auto entry = [&] {
      std::string_view start = rest;
      std::string_view key;
      if (!parseString(key) || !expect(":"))
        return false;
      if (key == "descr" && !std::exchange(hasType, true))
        return parseType();
      if (key == "fortran_order" && !std::exchange(hasOrder, true))
        return parseOrder();
      if (key == "shape" && !std::exchange(hasShape, true))
        return expect("(") && parseList(")", [&] { return parseExtent(); });
      rest = start;
      return failExpected("'descr', 'fortran_order' or 'shape', each once,");
    };
    if (!expect("{") || !parseList("}", entry))
      return false;
    if (!hasType || !hasOrder || !hasShape)
      return fail(ErrorCode::Data,
                  std::string("the .npy header lacks its ") + (!hasType    ? "'descr'"
                                                               : !hasOrder ? "'fortran_order'"
                                                                           : "'shape'"));
    skipBlanks();
    return rest.empty() || failExpected("nothing more");
  }

private:
  void skipBlanks() {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  }

  bool accept(std::string_view token) {
    skipBlanks();
    bool found = rest.starts_with(token);
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }

  bool expect(std::string_view token) { return accept(token) || failExpected(quote(token)); }

  bool failExpected(const std::string &what) {
    skipBlanks();
    return fail(ErrorCode::Data,
                "expected " + what + " in the .npy header, found " + quote(rest.substr(0, 24)));
  }

  template <typename Item> bool parseList(std::string_view close, Item item) {
    while (!accept(close)) {
      if (!item())
        return false;
      if (!accept(","))
        return expect(close);
    }
    return true;
  }

  bool parseString(std::string_view &text) {
    skipBlanks();
    bool opens = rest.starts_with('\'') || rest.starts_with('"');
    size_t end = opens ? rest.find(rest[0], 1) : rest.npos;
    if (end == rest.npos)
      return failExpected("a string");
    text = rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
    return true;
  }

  bool parseType() {
    const std::string expected =
        "expected an array of booleans, integers or floats of up to 64 bits";
    if (accept("["))
      return fail(ErrorCode::Data, expected + ", found a structured array");
    std::string_view text;
    if (!parseString(text))
      return false;
    array.bigEndian = text.starts_with('>');
    std::string_view code = text.substr(text.find_first_of("<>=|") == 0);
    const auto *found = std::ranges::find(typeCodes, code, &TypeCode::code);
    if (found == std::end(typeCodes))
      return fail(ErrorCode::Data, expected + ", found the type " + quote(text));
    array.type = found->type;
    return true;
  }

  bool parseOrder() {
    array.columnMajor = accept("True");
    return array.columnMajor || accept("False") || failExpected("True or False");
  }

  bool parseExtent() {
    int64_t extent = 0;
    auto [end, status] = std::from_chars(rest.begin(), rest.end(), extent);
    if (status != std::errc() || extent < 0)
      return failExpected("an extent");
    rest = {end, rest.end()};
    array.shape.push_back(extent);
    // Python 2 marked its long integers.
    accept("L");
    return true;
  }

  std::string_view rest;
  StoredArray &array;
};

} // namespace

std::optional<StoredArray> parseNpy(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04"))
    return refuse(
        "expected a .npy file, found a zip archive such as .npz; read that with Data.npz");
  constexpr size_t lengthAt = magic.size() + 2;
  if (!bytes.starts_with(magic) || bytes.size() < lengthAt + sizeof(uint32_t))
    return refuse("expected a .npy file, which starts with " + quote(magic) +
                  " and a header, found " + quote(bytes.substr(0, 16)));
  auto major = static_cast<unsigned char>(bytes[magic.size()]);
  auto minor = static_cast<unsigned char>(bytes[magic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0)
    return refuse("expected .npy version 1.0, 2.0 or 3.0, found " + std::to_string(major) + "." +
                  std::to_string(minor));
  size_t lengthSize = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + lengthAt, lengthSize);
  bytes.remove_prefix(lengthAt + lengthSize);
  if (bytes.size() < length)
    return refuse("expected a .npy header of " + std::to_string(length) + " bytes, found " +
                  std::to_string(bytes.size()));
  StoredArray array{.bytes = bytes.substr(length)};
  if (!HeaderParser(bytes.substr(0, length), array).parse() ||
      !checkExtent(array.type, array.shape, std::ssize(array.bytes)))
    return std::nullopt;
  return array;
}

std::string npyHeader(StoredType type, Dims shape) {
  std::string text = byteSize(type) == 1 ? "{'descr': '|" : "{'descr': '<";
  text += std::ranges::find(typeCodes, type, &TypeCode::type)->code;
  std::string extents = toString(shape);
  text += "', 'fortran_order': False, 'shape': (" + extents.substr(1, extents.size() - 2) +
          (shape.size() == 1 ? ",), }" : "), }");
  // The elements start at a multiple of 64, after a line end.
  constexpr int64_t start = magic.size() + 4;
  text.resize(roundUp(start + std::ssize(text) + 1, 64) - start - 1, ' ');
  text += '\n';
  std::string header(magic);
  header += {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return header + text;
}

} // namespace oblea::rt::data
