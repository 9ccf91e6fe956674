#include "runtime/data/CsvText.h"

#include "runtime/Error.h"
#include "runtime/Utf8.h"

#include <algorithm>

namespace oblea::rt::data::csv {
namespace {

using namespace std::string_view_literals;

/// No-break, thin and narrow no-break spaces are how spreadsheets group digits.
constexpr std::string_view spaces[] = {" ", "\t", "\u00A0", "\u2009", "\u202F"};

void fromWindows1252(std::string_view bytes, std::string &text) {
  // Only these 32 differ from their code points.
  constexpr std::u16string_view from0x80 =
      u"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
  static_assert(from0x80.size() == 32);
  for (char byte : bytes) {
    auto code = static_cast<uint8_t>(byte);
    appendUtf8(text, code >= 0x80 && code < 0xA0 ? from0x80[code - 0x80] : code);
  }
}

bool fromUnits(std::string_view bytes, size_t width, bool bigEndian, std::string &text) {
  if (bytes.size() % width)
    return fail(ErrorCode::Data,
                "this UTF-" + std::to_string(8 * width) + " text ends inside a character");
  auto unitAt = [&](size_t at) {
    uint32_t unit = 0;
    for (size_t i = 0; i < width && at < bytes.size(); ++i)
      unit = unit << 8 | static_cast<uint8_t>(bytes[at + (bigEndian ? i : width - 1 - i)]);
    return unit;
  };
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint32_t code = unitAt(at);
    if (code >> 10 == 0x36 && unitAt(at + width) >> 10 == 0x37) {
      at += width;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unitAt(at) & 0x3FF);
    }
    appendUtf8(text, code >> 11 == 0x1B || code > 0x10FFFF ? 0xFFFD : code);
  }
  return true;
}

struct Encoding {
  size_t width = 1;
  bool bigEndian = false;
};

Encoding findEncoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv))
    return {4, bytes[0] == 0};
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return {2, bytes[0] == '\xFE'};
  // Without a mark, UTF-16 shows in that every other byte of digits and Latin letters is zero.
  std::string_view head = bytes.substr(0, 4096);
  size_t zeros[2] = {};
  for (size_t i = 0; i < head.size(); ++i)
    zeros[i % 2] += head[i] == 0;
  bool isWide = 4 * std::max(zeros[0], zeros[1]) > head.size();
  return {isWide ? 2U : 1U, zeros[0] > zeros[1]};
}

int64_t countLineEnds(std::string_view text) {
  int64_t count = 0;
  for (size_t i = 0; i < text.size(); ++i)
    count += text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n"));
  return count;
}

} // namespace

std::optional<std::string_view> decode(std::string_view bytes, std::string &storage) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    fail(ErrorCode::Data, "this is a workbook or a zip archive; save the sheet as CSV");
    return std::nullopt;
  }
  std::string_view text = bytes;
  if (auto [width, bigEndian] = findEncoding(bytes); width > 1) {
    if (!fromUnits(bytes, width, bigEndian, storage))
      return std::nullopt;
    text = storage;
  }
  while (text.starts_with(byteOrderMark))
    text.remove_prefix(byteOrderMark.size());
  if (storage.empty() && validUtf8Length(text) < text.size()) {
    fromWindows1252(text, storage);
    text = storage;
  }
  // DOS ended a text file with this.
  if (text.ends_with('\x1A'))
    text.remove_suffix(1);
  if (size_t zero = text.find('\0'); zero != std::string_view::npos) {
    failAt(countLineEnds(text.substr(0, zero)) + 1, "there is a zero byte, so this is not text");
    return std::nullopt;
  }
  return text;
}

size_t leadingSpace(std::string_view text) {
  if (text.empty() || (text[0] > ' ' && text[0] <= '~'))
    return 0;
  for (std::string_view space : spaces)
    if (text.starts_with(space))
      return space.size();
  return 0;
}

std::string_view trim(std::string_view text) {
  while (size_t size = leadingSpace(text))
    text.remove_prefix(size);
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && !startsCodePoint(text[last]))
      --last;
    if (!leadingSpace(text.substr(last)))
      break;
    text = text.substr(0, last);
  }
  return text;
}

void Scanner::skipSpaces() {
  while (at < text.size() && (text[at] == ' ' || (text[at] == '\t' && separator != '\t')))
    ++at;
}

void Scanner::skipCell() {
  while (!atLineEnd() && text[at] != separator)
    ++at;
}

bool Scanner::scanQuoted(Cell &cell) {
  size_t start = at;
  size_t close = text.find('"', start + 1);
  while (close != std::string_view::npos && text.substr(close).starts_with("\"\""))
    close = text.find('"', close + 2);
  if (close == std::string_view::npos)
    return false;
  cell.text = text.substr(start + 1, close - start - 1);
  at = close + 1;
  skipCell();
  cell.quoted = trim(text.substr(close + 1, at - close - 1)).empty();
  int64_t lineEnds = countLineEnds(cell.text);
  if (cell.quoted) {
    line += lineEnds;
    return true;
  }
  // `"Big" data` is plain text. Across lines, it is a stray quote that would swallow rows.
  cell.text = trim(text.substr(start, at - start));
  return lineEnds == 0;
}

bool Scanner::scanRecord(Record &record) {
  record.cells.clear();
  record.used = 0;
  record.line = line;
  record.offset = at;
  while (true) {
    size_t start = at;
    skipSpaces();
    if (separator == ' ' && atLineEnd() && !record.cells.empty())
      break;
    Cell &cell = record.cells.emplace_back(Cell{.spaced = at > start && separator != ' '});
    if (atLineEnd() || text[at] != '"') {
      skipCell();
      cell.text = trim(text.substr(start, at - start));
    } else if (!scanQuoted(cell)) {
      openQuoteLine = line;
      return false;
    }
    if (!cell.isBlank())
      record.used = record.cells.size();
    if (atLineEnd())
      break;
    ++at;
  }
  if (at < text.size())
    at += text.substr(at).starts_with("\r\n") ? 2 : 1;
  ++line;
  return true;
}

bool Scanner::next(Record &record) {
  record.followsEmptyRow = false;
  while (at < text.size() && scanRecord(record)) {
    if (record.used > margin) {
      record.cells.erase(record.cells.begin(),
                         record.cells.begin() + static_cast<ptrdiff_t>(margin));
      record.used -= margin;
    }
    // A lone `""` is how writers tell a blank cell in a single column from an empty row.
    if (record.used > 0 || (record.cells.size() == 1 && record.cells[0].quoted))
      return true;
    record.followsEmptyRow = true;
  }
  return false;
}

bool Scanner::finish() const {
  return !openQuoteLine || failAt(openQuoteLine, "a quote is not closed at the end of its cell");
}

bool failAt(int64_t line, const std::string &cause) {
  return fail(ErrorCode::Data, "line " + std::to_string(line) + ": " + cause);
}

} // namespace oblea::rt::data::csv
