// libdeflate is the faster library by far, but needs the unpacked size first. The usual file gives
// that in its last four bytes. For any other, zlib measures it through a small window.
#include "runtime/data/Gzip.h"

#include "runtime/data/Messages.h"
#include "runtime/system/Error.h"

#define ZLIB_CONST
#include <cstring>
#include <libdeflate.h>
#include <memory>
#include <vector>
#include <zlib.h>

namespace oblea::rt::data {
namespace {

/// Whether the members fill `output` exactly. `gzip` too ignores zeros after the last one.
bool unpackInto(Bytes &output, std::string_view input) {
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> unpacker(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!unpacker)
    return false;
  size_t done = 0;
  while (isGzip(input)) {
    size_t taken = 0;
    size_t given = 0;
    if (libdeflate_gzip_decompress_ex(unpacker.get(), input.data(), input.size(),
                                      output.data() + done, output.size() - done, &taken,
                                      &given) != LIBDEFLATE_SUCCESS)
      return false;
    input.remove_prefix(taken);
    done += given;
  }
  return std::cmp_equal(done, output.size()) && input.find_first_not_of('\0') == input.npos;
}

std::optional<int64_t> measure(std::string_view input, int64_t limit) {
  constexpr int gzipOnly = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, gzipOnly) != Z_OK)
    return refuse("cannot start to gunzip it");
  std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::vector<Bytef> window(256 << 10);
  for (int64_t size = 0; checkInterrupt();) {
    size_t offered = std::min(input.size(), window.size());
    stream.next_in = reinterpret_cast<const Bytef *>(input.data());
    stream.avail_in = offered;
    stream.next_out = window.data();
    stream.avail_out = window.size();
    int status = inflate(&stream, Z_NO_FLUSH);
    input.remove_prefix(offered - stream.avail_in);
    size += std::ssize(window) - stream.avail_out;
    if (size > limit)
      return refuse("it unpacks to more than " + std::to_string(limit) +
                    " bytes, the limit for a gzip file of its size; if that is intended, gunzip "
                    "it first");
    if (status == Z_OK)
      continue;
    if (status == Z_BUF_ERROR)
      return refuse("the gzip data ends too early; the file is cut short");
    if (status != Z_STREAM_END)
      return refuse(std::string("the gzip data is damaged: ") +
                    (stream.msg ? stream.msg : zError(status)));
    if (input.find_first_not_of('\0') == input.npos)
      return size;
    if (!isGzip(input))
      return refuse("expected nothing after the gzip data, found " + std::to_string(input.size()) +
                    " bytes");
    inflateReset(&stream);
  }
  return std::nullopt;
}

} // namespace

std::optional<Bytes> gunzip(std::string_view bytes, int64_t limit) {
  uint32_t claimed = 0;
  if (bytes.size() >= sizeof claimed)
    std::memcpy(&claimed, bytes.data() + bytes.size() - sizeof claimed, sizeof claimed);
  // The claim may be a lie, so only a size that real data reaches is tried unmeasured.
  constexpr int64_t plausibleRatio = 32;
  if (claimed <= std::min(limit, plausibleRatio * std::ssize(bytes)))
    if (std::optional<Bytes> output = Bytes::allocate(claimed);
        output && unpackInto(*output, bytes))
      return output;
  std::optional<int64_t> size = measure(bytes, limit);
  std::optional<Bytes> output = size ? Bytes::allocate(*size) : std::nullopt;
  if (output && !unpackInto(*output, bytes))
    return refuse("the gzip data is damaged");
  return output;
}

} // namespace oblea::rt::data
