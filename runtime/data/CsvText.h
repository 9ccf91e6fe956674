// From the bytes of a CSV file to its records. Everything here fails through `rt::fail`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oblea::rt::data::csv {

/// The text in UTF-8, without a byte order mark. The bytes are UTF-8, UTF-16, UTF-32 or else
/// Windows-1252. The result lies in `bytes` or in `storage`.
std::optional<std::string_view> decode(std::string_view bytes, std::string &storage);

/// The length of the space, of any kind, that `text` starts with.
size_t leadingSpace(std::string_view text);
std::string_view trim(std::string_view text);

struct Cell {
  /// What is between the quotes, with inner quotes still doubled; without quotes, trimmed.
  std::string_view text;
  bool quoted = false;
  /// A space came between the separator and the text.
  bool spaced = false;

  bool isBlank() const { return trim(text).empty(); }
};

struct Record {
  std::vector<Cell> cells;
  /// The cells up to the last that is not blank.
  size_t used = 0;
  /// Where it starts.
  int64_t line = 0;
  size_t offset = 0;
  bool followsEmptyRow = false;
};

/// Splits text into records, skipping empty rows. A separator of `' '` means any run of spaces.
class Scanner {
public:
  /// Leaves out the first `margin` cells of each record.
  Scanner(std::string_view text, char separator, size_t offset, int64_t line, size_t margin = 0)
      : text(text), separator(separator), at(offset), line(line), margin(margin) {}

  /// False at the end, and at a quote that is not closed.
  bool next(Record &record);
  /// After the last `next`: fails if that was not the end.
  bool finish() const;

private:
  bool scanRecord(Record &record);
  bool scanQuoted(Cell &cell);
  void skipSpaces();
  void skipCell();
  bool atLineEnd() const { return at == text.size() || text[at] == '\n' || text[at] == '\r'; }

  std::string_view text;
  char separator;
  size_t at;
  int64_t line;
  size_t margin;
  int64_t openQuoteLine = 0;
};

bool failAt(int64_t line, const std::string &cause);

} // namespace oblea::rt::data::csv
