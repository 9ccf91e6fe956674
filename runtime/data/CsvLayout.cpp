// The rule behind every choice here: a line is skipped only if it cannot be a row of the table.
// Whatever is left counts as data, and the reader then names the cell that is no number.
#include "runtime/data/CsvLayout.h"

#include "runtime/Error.h"
#include "runtime/Utf8.h"
#include "runtime/data/CsvNumber.h"
#include "runtime/data/Messages.h"

#include <algorithm>
#include <map>
#include <span>

namespace oblea::rt::data::csv {
namespace {

constexpr size_t sampledRecords = 1000;
constexpr size_t sampledBytes = 1 << 18;

struct Row : Record {
  size_t numbers = 0;
  size_t numericBytes = 0;
  size_t words = 0;
  size_t malformed = 0;
  size_t quotedNumbers = 0;
  bool startsWithWord = false;

  bool fits(size_t width) const { return cells.size() >= width && used <= width; }
  bool isText() const { return words > 0 && numbers == 0; }
  bool isNumeric() const { return words == 0 && malformed == 0; }
  bool isQuoted() const {
    return used > 0 && std::ranges::all_of(std::span(cells).first(used), &Cell::quoted);
  }
  /// Every separator has a space after it, as the commas of a sentence do.
  bool isSpaced() const {
    return used > 1 && std::ranges::all_of(std::span(cells).subspan(1, used - 1), &Cell::spaced);
  }
  bool startsWithHash() const { return !cells[0].quoted && cells[0].text.starts_with('#'); }
};

/// The start of the file under one separator.
struct Reading {
  char separator = ',';
  std::vector<Row> rows;
  /// The usual number of cells, and the most of them that a row of that length uses.
  size_t cells = 0;
  size_t width = 0;
  std::optional<size_t> header;
  /// The rows from `headings` up to `first` are the header and others like it.
  size_t headings = 0;
  size_t first = 0;
  size_t margin = 0;

  std::span<const Row> body() const { return std::span(rows).subspan(first); }
  bool isEven() const {
    return std::ranges::all_of(
        body(), [&](const Row &row) { return row.fits(width) || isComment(row, width); });
  }
  bool isNumeric() const {
    return std::ranges::all_of(
        body(), [&](const Row &row) { return row.isNumeric() || isComment(row, width); });
  }
  size_t total(size_t Row::*count) const {
    size_t sum = 0;
    for (const Row &row : body())
      sum += row.*count;
    return sum;
  }
};

void sample(Reading &reading, Scanner scanner) {
  for (Row row; reading.rows.size() < sampledRecords && scanner.next(row); row = {}) {
    for (const Cell &cell : row.cells) {
      Content content = classify(cell.text);
      bool isNumber = content == Content::Numeric;
      row.numbers += isNumber;
      row.quotedNumbers += isNumber && cell.quoted;
      row.numericBytes += isNumber ? cell.text.size() : 0;
      row.words += content == Content::Word;
      row.malformed += content == Content::Malformed;
      if (&cell == row.cells.data())
        row.startsWithWord = content == Content::Word;
    }
    size_t offset = reading.rows.emplace_back(std::move(row)).offset;
    if (offset > sampledBytes && reading.rows.size() > 16)
      break;
  }
}

void measure(Reading &reading) {
  bool hasNumbers = std::ranges::any_of(reading.rows, &Row::numbers);
  std::map<size_t, size_t> votes;
  size_t most = 0;
  for (const Row &row : reading.rows)
    if (row.numbers || !hasNumbers)
      most = std::max(most, ++votes[row.cells.size()]);
  for (auto [cells, count] : votes)
    if (count == most)
      reading.cells = cells;
  for (const Row &row : reading.rows)
    if (row.cells.size() == reading.cells)
      reading.width = std::max({reading.width, row.used, size_t{1}});
}

/// Quotes that the rows below do not have mark text, even text that spells a number.
bool isQuotedApart(const Reading &reading, size_t index) {
  auto below = std::span(reading.rows).subspan(index + 1);
  const Row &row = reading.rows[index];
  return row.isQuoted() && std::ranges::any_of(below, &Row::numbers) &&
         std::ranges::none_of(below, &Row::quotedNumbers) &&
         (row.words || std::ranges::none_of(
                           row.cells, [](const Cell &cell) { return dependsOnMark(cell.text); }));
}

/// What pandas writes for a table without names: `,0,1,2` above rows that count from 0.
bool numbersItsColumns(const Reading &reading, size_t index) {
  const Row &row = reading.rows[index];
  for (size_t column = 1; column < row.used; ++column)
    if (row.cells[column].text != std::to_string(column - 1))
      return false;
  for (size_t below = index + 1; below < reading.rows.size(); ++below)
    if (reading.rows[below].cells[0].text != std::to_string(below - index - 1))
      return false;
  return row.used > 1 && row.cells[0].isBlank() && index + 1 < reading.rows.size();
}

bool isHeader(const Reading &reading, size_t index) {
  const Row &row = reading.rows[index];
  if (row.used < reading.width && (row.used == 1 || row.cells.size() < reading.width))
    return false;
  return row.isText() || (row.words && isQuotedApart(reading, index)) ||
         numbersItsColumns(reading, index);
}

/// Text that stands where a number was meant: a word for "no value", or a typo such as `O.5`.
bool isFailedNumber(std::string_view text) {
  constexpr std::string_view standIns[] = {"missing", "unknown", "error", "invalid", "n.a.", "tbd"};
  bool isTypo = text.size() > 2 &&
                text.find_first_not_of("0123456789.,", 1) == std::string_view::npos &&
                dependsOnMark(text);
  return isTypo || classify(text) == Content::Keyword ||
         std::ranges::count(standIns, lowerCase(trim(text)));
}

bool isBracketed(const Cell &cell) {
  return cell.text.starts_with('[') || cell.text.starts_with('(');
}

/// Whether a row between the header and the data is more heading, as units are. Text above a column
/// of text may be data.
bool isHeading(const Row &row, std::span<const Row> data) {
  for (size_t column = 0; column < row.used; ++column) {
    const Cell &cell = row.cells[column];
    auto hasWord = [&](const Row &other) {
      return other.words && column < other.used &&
             classify(other.cells[column].text) == Content::Word;
    };
    if (!cell.isBlank() && !isBracketed(cell) &&
        (isFailedNumber(cell.text) || std::ranges::any_of(data, hasWord)))
      return false;
  }
  return row.isText();
}

void findHeadings(Reading &reading) {
  reading.headings = reading.first;
  if (reading.first == reading.rows.size() || !isHeader(reading, reading.first))
    return;
  reading.header = reading.first++;
  std::span<const Row> data(std::ranges::find_if(reading.body(), &Row::numbers),
                            reading.body().end());
  for (; !data.empty(); ++reading.first) {
    const Row &row = reading.rows[reading.first];
    if (!row.fits(reading.width) || !isHeading(row, data))
      return;
    // Over one column, a title fills its row as the header does.
    if (reading.width == 1 && !isBracketed(row.cells[0]))
      reading.header = reading.first;
  }
}

/// Whether the line is a title, given that no header has come before it.
bool isTitle(const Reading &reading, size_t index) {
  const Row &row = reading.rows[index];
  const Row *next = index + 1 < reading.rows.size() ? &reading.rows[index + 1] : nullptr;
  if (!next || (row.used > 1 && !row.startsWithWord && !row.startsWithHash()))
    return false;
  bool fits = row.fits(reading.width);
  bool isProse = row.isSpaced() && !reading.rows.back().isSpaced();
  if (row.startsWithHash())
    return row.words ? !fits || next->words == next->used : isComment(row, reading.cells);
  if (row.words && (row.used == 1 ? reading.width > 1 : isProse && !fits))
    return true;
  // The others could be a header or data themselves, so a better header has to come after them.
  auto below = std::span(reading.rows).subspan(index + 1);
  auto header = std::ranges::find_if(below, [&](const Row &other) {
    return other.used >= reading.width || (other.used > 1 && !other.startsWithWord);
  });
  if (header == below.end() || !header->isText())
    return false;
  bool isApart = (header->followsEmptyRow || next->used == 0) && header->words == header->used &&
                 header + 1 != below.end() && header[1].numbers;
  return !fits || row.used < reading.width || (row.words && (isProse || isApart));
}

/// The columns on the left that are blank in the whole file.
size_t findMargin(Scanner scanner) {
  std::optional<size_t> margin;
  for (Record record; margin != 0 && scanner.next(record);) {
    size_t blanks = std::ranges::find_if_not(record.cells, &Cell::isBlank) - record.cells.begin();
    if (record.used > 0)
      margin = std::min(margin.value_or(blanks), blanks);
  }
  return margin.value_or(0);
}

Reading readWithin(Reading reading, const Scanner &scanner) {
  sample(reading, scanner);
  measure(reading);
  while (reading.first < reading.rows.size() && isTitle(reading, reading.first))
    ++reading.first;
  findHeadings(reading);
  return reading;
}

/// Without a header, blank columns on the left may be missing values.
Reading read(std::string_view text, char separator, size_t offset, int64_t line) {
  Scanner scanner(text, separator, offset, line);
  if (size_t margin = findMargin(scanner))
    if (Reading inner = readWithin({.separator = separator, .margin = margin},
                                   Scanner(text, separator, offset, line, margin));
        inner.header && !inner.body().empty())
      return inner;
  return readWithin({separator}, scanner);
}

/// Greater is likelier.
auto likelihood(const Reading &reading) {
  size_t numericBytes = reading.total(&Row::numericBytes);
  bool isEven = reading.isEven();
  bool isNamed = reading.header && reading.rows[*reading.header].used <= reading.width;
  bool splitsQuotes =
      reading.header &&
      std::ranges::any_of(reading.rows[*reading.header].cells, [](const Cell &cell) {
        return !cell.quoted && cell.text.ends_with('"');
      });
  return std::tuple(numericBytes > 0, isEven && reading.isNumeric(), isEven && isNamed,
                    numericBytes, isEven, !splitsQuotes);
}

/// `1,5` is one number or two, and so is `1 500`.
std::optional<Reading> chooseColumns(Reading several, Reading single) {
  if ((several.header && several.rows[*several.header].used > 1) || !single.isNumeric() ||
      single.body().empty())
    return several;
  // Only a name above them suggests that bare commas are decimal.
  bool isComma = several.separator == ',';
  if (isComma && (single.first == 0 || (several.first == 0 && several.rows[0].numbers)))
    return several;
  if (!several.isEven())
    return single;
  auto row = std::ranges::find_if(several.body(), [](const Row &row) { return row.used > 1; });
  if (row == several.body().end())
    return single;
  failAt(row->line, std::string("cannot tell whether each ") + (isComma ? "comma" : "space") +
                        " separates columns or is part of a number; add a first line \"sep=" +
                        several.separator + "\" for columns, or \"sep=;\" for one number a line");
  return std::nullopt;
}

std::optional<Reading> guess(std::string_view text) {
  Reading single = read(text, '\n', 0, 1);
  std::optional<Reading> best;
  for (char separator : {'\t', ';', ',', '|'}) {
    auto occurs = [&](const Row &row) { return row.cells.size() > 1; };
    if (text.find(separator) == std::string_view::npos)
      continue;
    Reading reading = read(text, separator, 0, 1);
    bool splitsData = reading.cells > 1 || std::ranges::any_of(reading.body(), occurs);
    if (splitsData && (!best || likelihood(reading) > likelihood(*best)))
      best = std::move(reading);
  }
  // Spaces, as NumPy writes them, count only in a table of nothing but numbers.
  if (!best || !best->isNumeric())
    if (Reading spaced = read(text, ' ', 0, 1);
        spaced.width > 1 && spaced.isNumeric() && spaced.total(&Row::numbers))
      best = std::move(spaced);
  if (best && best->separator != ',' && best->separator != ' ')
    return best;
  if (best)
    return chooseColumns(std::move(*best), std::move(single));
  // Without a header to say that there is one column, a comma further down is a ragged row.
  single.separator = single.header ? '\n' : ',';
  return single;
}

/// Follows a first line such as `sep=;`, which spreadsheets honour, and may quote or pad.
std::optional<Reading> readAsDeclared(std::string_view text) {
  std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  std::string_view rest = line.substr(line.starts_with('"'));
  if (rest.size() < 5 || lowerCase(rest.substr(0, 4)) != "sep=" || rest[4] == '"' ||
      rest.find_first_not_of(std::string{rest[4], '"', ' '}, 5) != std::string_view::npos)
    return std::nullopt;
  return read(text, rest[4], line.size(), 1);
}

} // namespace

std::optional<TableLayout> findLayout(std::string_view text) {
  std::optional<Reading> reading = readAsDeclared(text);
  if (!reading)
    reading = guess(text);
  if (!reading)
    return std::nullopt;
  // A stray quote cuts the sample short, and is then the cause of whatever looks wrong.
  auto scannerAt = [&](const Record &record) {
    return Scanner(text, reading->separator, record.offset, record.line, reading->margin);
  };
  Scanner rest = reading->rows.empty() ? Scanner(text, reading->separator, 0, 1)
                                       : scannerAt(reading->rows.back());
  if (Record ignored; rest.next(ignored))
    rest.next(ignored);
  if (!rest.finish())
    return std::nullopt;
  const char *nothing = "there is no header and no data";
  if (reading->rows.empty() || text.find_first_not_of(",;| \t\r\n") == std::string_view::npos)
    return refuse(nothing);

  // The sample may end with the header, so these are scanned again.
  Scanner scanner = scannerAt(reading->rows[reading->headings]);
  auto next = [&]() -> std::optional<Record> {
    Record record;
    return scanner.next(record) ? std::optional(std::move(record)) : std::nullopt;
  };
  TableLayout layout{reading->separator, reading->margin};
  for (size_t index = reading->headings; index < reading->first; ++index) {
    layout.headings.push_back(reading->rows[index]);
    next();
  }
  if (reading->header)
    layout.header = reading->rows[*reading->header];
  layout.first = next();
  layout.second = next();
  if (std::span<const Row> body = reading->body(); !body.empty())
    layout.firstMayBeHeader = layout.header
                                  ? body[0].isText()
                                  : !body[0].isNumeric() || isQuotedApart(*reading, reading->first);
  if (!scanner.finish())
    return std::nullopt;
  // The rows of a single column may all be empty once commas split them.
  if (!layout.header && !layout.first)
    return refuse(nothing);
  return layout;
}

bool isComment(const Record &record, size_t columns) {
  const Cell &cell = record.cells[0];
  return !cell.quoted && (cell.text == "#" || cell.text.starts_with("# ")) &&
         (record.used == 1 || record.cells.size() != columns);
}

bool needsApostrophe(std::string_view text) {
  size_t start = text.find_first_not_of('\'');
  if (start == std::string_view::npos)
    return false;
  text.remove_prefix(start);
  return std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos ||
         lowerCase(text.substr(0, 4)) == "sep=" || (start > 0 && classify(text) != Content::Word);
}

std::vector<std::string> namesOf(const Record &header) {
  std::vector<std::string> names;
  for (const Cell &cell : std::span(header.cells).first(header.used)) {
    std::string_view text = cell.text;
    // NumPy writes the header as a comment.
    if (names.empty() && !cell.quoted && text.starts_with("# "))
      text = trim(text.substr(1));
    if (text.starts_with('\'') && needsApostrophe(text))
      text.remove_prefix(1);
    std::string &name = names.emplace_back();
    for (size_t i = 0; i < text.size(); i += cell.quoted && text[i] == '"' ? 2 : 1)
      name += text[i];
  }
  return names;
}

} // namespace oblea::rt::data::csv
