// Where data comes from: a path, or a pinned path or URL. Everything here fails through `rt::fail`,
// with `ErrorCode::Data` unless memory runs out or the user interrupts.
#pragma once

#include "runtime/data/Bytes.h"

#include <optional>
#include <string>

namespace oblea::rt::data {

struct Source {
  /// A path or an `https://` URL.
  std::string location;
  /// The SHA-256 of the bytes as stored, in hex. A source that has one is pinned.
  std::optional<std::string> sha256;
  /// What a pinned path is relative to and must stay under. Empty means the working directory.
  std::string folder;
  /// The size in bytes as stored, if it is known.
  std::optional<int64_t> size;
};

/// The bytes as stored, checked against the size and the hash.
std::optional<Bytes> readSource(const Source &source);

/// The same, and then gunzipped if they start as a gzip file does.
std::optional<Bytes> readGunzipped(const Source &source);

/// The `folder` of the sources that programs on this thread name.
std::string &programFolder();

} // namespace oblea::rt::data
