#include "runtime/data/CsvText.h"

#include "runtime/system/Error.h"
#include "runtime/system/Utf8.h"

#include <algorithm>

namespace oblea::rt::data::csv {
namespace {

/// No-break, thin and narrow no-break spaces are how spreadsheets group digits. One of no width is
/// what is left of a byte order mark where files were joined.
constexpr std::string_view spaces[] = {" ", "\t", "\u00A0", "\u2009", "\u202F", "\uFEFF"};

int64_t countLineEnds(std::string_view text) {
  int64_t count = 0;
  for (size_t i = 0; i < text.size(); ++i)
    count += text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n"));
  return count;
}

} // namespace

bool checkIsText(std::string_view bytes, std::string_view text) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    return fail(ErrorCode::Data, "this is a workbook or a zip archive; save the sheet as CSV");
  size_t zero = text.find('\0');
  return zero == std::string_view::npos ||
         failAt(countLineEnds(text.substr(0, zero)) + 1,
                "there is a zero byte, so this is binary, or UTF-16 without a byte order mark; "
                "save the file as UTF-8");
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

bool startsAsComment(const Record &record) {
  const Cell &cell = record.cells[0];
  return !cell.quoted && (cell.text == "#" || cell.text.starts_with("# "));
}

bool isComment(const Record &record, size_t cells) {
  return startsAsComment(record) && (cells == 1 || record.cells.size() != cells);
}

void Scanner::skipSpaces() {
  while (size_t size = leadingSpace(text.substr(at))) {
    if (text[at] == '\t' && separator == '\t')
      return;
    at += size;
  }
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
    Cell &cell = record.cells.emplace_back();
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
  // Python's csv module writes the longest on Windows, unless it is told otherwise.
  std::string_view end = text.substr(at);
  at += end.starts_with("\r\r\n") ? 3 : end.starts_with("\r\n") ? 2 : !end.empty();
  ++line;
  return true;
}

bool Scanner::next(Record &record) {
  if (at == text.size() || !scanRecord(record))
    return false;
  size_t blanks = std::min(margin, record.cells.size() - 1);
  record.cells.erase(record.cells.begin(), record.cells.begin() + static_cast<ptrdiff_t>(blanks));
  record.used -= std::min(record.used, blanks);
  return true;
}

bool Scanner::finish() const {
  return !openQuoteLine || failAt(openQuoteLine, "a quote is not closed at the end of its cell");
}

bool failAt(int64_t line, const std::string &cause) {
  return fail(ErrorCode::Data, "line " + std::to_string(line) + ": " + cause);
}

} // namespace oblea::rt::data::csv
