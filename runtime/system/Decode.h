// From the bytes of a file to text, for programs and data alike.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace oblea::rt {

struct DecodedText {
  /// UTF-8, without the byte order mark.
  std::string text;
  /// What the file's byte order mark names, such as `UTF-16LE`, or else `UTF-8`.
  std::string_view encoding;
  /// Bytes that are no character in that encoding become `replacementCharacter`. This is the
  /// offset in `text` of the first such place.
  std::optional<size_t> firstInvalid;

  /// For a message about `firstInvalid`.
  std::string describeInvalid() const;
};

constexpr std::string_view replacementCharacter = "\uFFFD";

DecodedText decodeText(std::string_view bytes);

} // namespace oblea::rt
