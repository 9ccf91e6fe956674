// The rule behind every choice here: apart from one header, a line is skipped only if it cannot be
// a row of the table. Whatever is left counts as data, and the reader then names the cell that is
// no number. A first row that could be a header or data is left in doubt, for the caller to settle.
#include "runtime/data/CsvHeader.h"

#include "runtime/data/CsvNames.h"
#include "runtime/data/CsvNumber.h"
#include "runtime/system/Utf8.h"

#include <charconv>
#include <set>

namespace oblea::rt::data::csv {
namespace {

/// The value of a cell of nothing but digits.
std::optional<int64_t> wholeNumber(const Cell &cell) {
  int64_t value = 0;
  const char *start = cell.text.data();
  const char *end = start + cell.text.size();
  auto [stop, problem] = std::from_chars(start, end, value);
  return problem == std::errc() && stop == end && value >= 0 ? std::optional(value) : std::nullopt;
}

/// The row's cells from `start` on, if they are all whole numbers; else none.
std::vector<int64_t> wholeNumbers(const Row &row, size_t start) {
  std::vector<int64_t> values;
  for (size_t column = start; column < row.used; ++column) {
    std::optional<int64_t> value = wholeNumber(row.cells[column]);
    if (!value)
      return {};
    values.push_back(*value);
  }
  return values;
}

bool hasFraction(std::span<const Row> rows, size_t column) {
  return std::ranges::any_of(rows, [&](const Row &row) {
    std::string_view text = column < row.used ? row.cells[column].text : "";
    return text.find_first_of(".,%eE") != std::string_view::npos && possibleMarks(text) &&
           lowerCase(text) != "none";
  });
}

size_t columnsWithFractions(const Reading &reading, size_t index) {
  size_t columns = 0;
  for (size_t column = 0; column < reading.rows[index].used; ++column)
    columns += hasFraction(reading.below(index), column);
  return columns;
}

bool rises(std::span<const int64_t> values) {
  return !values.empty() &&
         std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
}

/// As pandas numbers the columns that are left of a table, in any order.
bool mayBePositions(std::span<const int64_t> values) {
  std::set<int64_t> distinct(values.begin(), values.end());
  return values.size() > 1 && distinct.size() == values.size() &&
         *distinct.rbegin() < 3 * std::ssize(values);
}

bool countsFromZero(std::span<const int64_t> values) {
  return rises(values) && values.back() == std::ssize(values) - 1;
}

/// Quotes that the numbers below do not have mark text, even text that spells a number.
bool isQuotedApart(const Reading &reading, size_t index) {
  return reading.rows[index].isQuoted() &&
         std::ranges::none_of(reading.below(index), &Row::quotedNumbers);
}

/// What pandas writes for a table without names: `,0,1,2` above rows that each have their own
/// index.
bool numbersItsColumns(const Reading &reading, size_t index) {
  const Row &row = reading.rows[index];
  if (!row.cells[0].isBlank() || !countsFromZero(wholeNumbers(row, 1)))
    return false;
  std::set<std::optional<int64_t>> labels;
  for (const Row &other : reading.below(index))
    labels.insert(wholeNumber(other.cells[0]));
  return !labels.empty() && labels.size() == reading.below(index).size() &&
         !labels.contains(std::nullopt) && (row.used > 2 || hasFraction(reading.below(index), 1));
}

bool isOneWordRepeated(const Row &row) {
  return row.used > 1 && !row.isQuoted() &&
         std::ranges::all_of(row.filled(),
                             [&](const Cell &cell) { return cell.text == row.cells[0].text; });
}

bool isHeader(const Reading &reading, size_t index) {
  const Row &row = reading.rows[index];
  if (row.cells.size() < reading.width)
    return labelsItsRows(reading, index);
  return (row.isText() && !isOneWordRepeated(row)) ||
         (row.words && isQuotedApart(reading, index)) || numbersItsColumns(reading, index);
}

/// Whether a line above the header cannot be a row: it is a comment, a text alone on its line, or
/// of another length than the header that follows it.
bool isTitle(const Reading &reading, size_t index, bool namesFollow) {
  const Row &row = reading.rows[index];
  if (reading.below(index).empty() || labelsItsRows(reading, index))
    return false;
  bool fits = row.fits(reading.width);
  // NumPy writes the header as the last comment.
  if (!row.cells[0].quoted && row.cells[0].text.starts_with('#') && row.words)
    return !fits || (row.used == 1 && reading.width > 1) || reading.below(index)[0].isText();
  return isComment(row, reading.cells) || (row.used == 1 && row.words && reading.width > 1) ||
         (!fits && namesFollow && (row.used == 1 || row.startsWithWord));
}

void findHeader(Reading &reading) {
  auto firstFull = std::ranges::find_if(reading.rows, [&](const Row &row) {
    return row.fits(reading.width) && row.used > 1 && !startsAsComment(row);
  });
  bool namesFollow = firstFull != reading.rows.end() && firstFull->isText();
  while (isTitle(reading, reading.first, namesFollow))
    ++reading.first;
  if (isHeader(reading, reading.first))
    reading.header = reading.first++;
}

bool hasColumns(const Row &row, const CsvRequest &request) {
  return request.columns && !request.columns->empty() &&
         NameIndex(namesOf(row)).hasAll(*request.columns);
}

/// Being asked for by name settles which line is the header: the first after the titles, or a row
/// of nothing but names further down, unless numbers come first.
void findSelectedHeader(Reading &reading, const CsvRequest &request) {
  size_t top = reading.header.value_or(reading.first);
  for (size_t index = top; index < reading.rows.size(); ++index) {
    const Row &row = reading.rows[index];
    if ((index == top || row.words == row.used) && hasColumns(row, request)) {
      reading.header = index;
      reading.first = index + 1;
      return;
    }
    if (row.numbers && !row.startsWithWord && row.fits(reading.width))
      return;
  }
}

/// Of the lines that the caller has called the header, the one with the selected names, or else the
/// first of the fullest.
void findNames(Reading &reading, const CsvRequest &request) {
  for (size_t index = 0; index < reading.first; ++index) {
    const Row &row = reading.rows[index];
    bool isSelected = hasColumns(row, request);
    bool isFuller = !reading.header || row.used > reading.rows[*reading.header].used;
    bool fits = row.cells.size() >= reading.width && row.used <= reading.cells;
    if (isSelected || (isFuller && (fits || labelsItsRows(reading, index))))
      reading.header = index;
    if (isSelected)
      return;
  }
}

} // namespace

void placeHeader(Reading &reading, const CsvRequest &request) {
  if (request.headerLines) {
    findNames(reading, request);
  } else if (!reading.rows.empty()) {
    findHeader(reading);
    if (request.columns)
      findSelectedHeader(reading, request);
  }
}

bool labelsItsRows(const Reading &reading, size_t index) {
  const Row &header = reading.rows[index];
  auto hasLabel = [&](const Row &row) {
    if (header.isQuoted())
      return row.cells[0].quoted && row.quotedNumbers + row.startsWithWord <= 1;
    // Between commas, the further cell may come from a decimal comma.
    return reading.separator != ',' && header.isText() && row.startsWithWord && row.words == 1;
  };
  return header.cells.size() + 1 == reading.width && !reading.below(index).empty() &&
         std::ranges::all_of(reading.below(index), hasLabel);
}

std::string findDoubt(const Reading &reading) {
  size_t index = reading.first;
  const Row &row = reading.rows[index];
  std::span<const Row> below = reading.below(index);
  bool hasCorner = row.cells[0].isBlank();
  std::vector<int64_t> labels = wholeNumbers(row, hasCorner);
  auto hasIndex = [](const Row &other) { return wholeNumber(other.cells[0]).has_value(); };
  bool mayNumberColumns =
      mayBePositions(labels) || (rises(labels) && (labels.size() > 1 || labels[0] == 0));
  if (hasCorner && mayNumberColumns && !below.empty() && std::ranges::all_of(below, hasIndex) &&
      (!reading.header || reading.rows[*reading.header].cells[0].isBlank()))
    return "it has distinct whole numbers after a blank corner";
  if (reading.header)
    return "";
  if (!row.isNumeric())
    return row.isText() ? "it repeats one word" : "it is neither all names nor all numbers";
  if (isQuotedApart(reading, index) && std::ranges::any_of(below, &Row::numbers) &&
      std::ranges::none_of(row.cells, [](const Cell &cell) { return dependsOnMark(cell.text); }))
    return "only its numbers are quoted";

  size_t fractions = labels.empty() ? 0 : columnsWithFractions(reading, index);
  if (fractions == 0)
    return "";
  if (countsFromZero(labels))
    return "it counts the columns from 0, above fractions";
  if (labels.size() > 2 && fractions >= labels.size() && mayBePositions(labels))
    return "it may number the columns, above fractions";
  if (labels.front() > labels.back())
    std::ranges::reverse(labels);
  if (!rises(labels))
    return "";
  if (labels.front() >= 1700 && labels.back() <= 2200)
    return "it holds years, above fractions";
  auto isUneven = [&](int64_t a, int64_t b) { return b - a != labels[1] - labels[0]; };
  if (labels.size() > 2 && fractions >= labels.size() &&
      std::ranges::adjacent_find(labels, isUneven) == labels.end())
    return "it holds evenly spaced whole numbers, above fractions";
  return "";
}

} // namespace oblea::rt::data::csv
