#pragma once

#include "runtime/data/Bytes.h"

namespace oblea::rt::data {

inline bool isGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// The most that a file of this size may unpack to. Real data stays far below the ratio.
constexpr int64_t unpackedLimit(int64_t size) { return std::max<int64_t>(256 << 20, 100 * size); }

/// Joins all members. Fails through `rt::fail`, before allocating more than `limit`.
std::optional<Bytes> gunzip(std::string_view bytes, int64_t limit);

} // namespace oblea::rt::data
