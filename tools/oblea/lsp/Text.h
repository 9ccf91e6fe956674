// A file's text, and its positions as the client counts them.
#pragma once

#include "runtime/system/Error.h"
#include "llvm/Support/LSP/Protocol.h"

namespace oblea::driver::lsp {

namespace protocol = llvm::lsp;

enum class Encoding : uint8_t { Utf8, Utf16, Utf32 };

/// A line and a column, as in `rt::Site`.
using Place = std::pair<uint32_t, uint32_t>;

/// A position past the end of its line, or of the text, counts as that end.
class Text {
public:
  Text(std::string text, Encoding encoding);

  const std::string &bytes() const { return content; }
  size_t offsetOf(protocol::Position position) const;
  Place placeOf(protocol::Position position) const;
  protocol::Position positionOf(Place place) const;
  protocol::Range rangeOf(Place begin, Place end) const {
    return {positionOf(begin), positionOf(std::max(begin, end))};
  }
  protocol::Range rangeOf(const rt::Site &site) const {
    return rangeOf({site.line, site.column}, {site.endLine, site.endColumn});
  }
  protocol::Range whole() const { return rangeOf({1, 1}, {UINT32_MAX, 1}); }
  /// The length of some text, in the client's units.
  int unitsOf(std::string_view text) const;

private:
  /// Without its ending, or a byte order mark.
  std::string_view line(size_t number) const;
  /// The part of its line that lies before the position.
  std::string_view before(protocol::Position position) const;
  int markUnits(size_t line) const;

  std::string content;
  Encoding encoding;
  std::vector<size_t> starts;
};

} // namespace oblea::driver::lsp
