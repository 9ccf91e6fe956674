#include "runtime/data/CsvLayout.h"

#include "runtime/data/CsvHeader.h"
#include "runtime/data/Messages.h"
#include "runtime/system/Error.h"
#include "runtime/system/Utf8.h"

#include <algorithm>

namespace oblea::rt::data::csv {
namespace {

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

Reading readWithin(std::string_view text, char separator, size_t margin,
                   const CsvRequest &request) {
  Reading reading = sample(text, separator, margin, request.headerLines.value_or(0));
  placeHeader(reading, request);
  return reading;
}

/// Without a header, blank columns on the left may be missing values.
Reading read(std::string_view text, char separator, const CsvRequest &request) {
  if (size_t margin = findMargin(Scanner(text, separator)))
    if (Reading inner = readWithin(text, separator, margin, request);
        inner.header && !inner.body().empty())
      return inner;
  return readWithin(text, separator, 0, request);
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
  if (several.body().empty())
    return several;
  // Only a lone name above them suggests that bare commas are decimal.
  bool isComma = several.separator == ',';
  const Row *above = several.first ? &several.rows[several.first - 1] : nullptr;
  bool suggestsColumns = above && above->cells.size() > 1;
  if (isComma && (!above || startsAsComment(*above)))
    suggestsColumns = true;
  auto isNoNumber = [&](const Row &row) {
    return row.line >= several.body()[0].line && !row.isNumeric() && !isComment(row, 1);
  };
  if (suggestsColumns || (several.header && several.rows[*several.header].used > 1) ||
      std::ranges::any_of(single.rows, isNoNumber))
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

std::optional<Reading> guess(std::string_view text, const CsvRequest &request) {
  Reading single = read(text, '\n', request);
  std::optional<Reading> best;
  for (char separator : {'\t', ';', ',', '|'}) {
    auto occurs = [&](const Row &row) { return row.cells.size() > 1; };
    if (text.find(separator) == std::string_view::npos)
      continue;
    Reading reading = read(text, separator, request);
    bool splitsData = reading.cells > 1 || std::ranges::any_of(reading.body(), occurs);
    if (splitsData && (!best || likelihood(reading) > likelihood(*best)))
      best = std::move(reading);
  }
  // Spaces, as NumPy and R write them, count only if whatever is not a number is quoted.
  if (!best || !best->isNumeric())
    if (Reading spaced = read(text, ' ', request);
        spaced.width > 1 && !spaced.total(&Row::bareText) && spaced.total(&Row::numbers))
      best = std::move(spaced);
  if (best && best->separator != ',' && best->separator != ' ')
    return best;
  if (best)
    return chooseColumns(std::move(*best), std::move(single));
  // Without a header to say that there is one column, a comma further down is a ragged row.
  single.separator = single.header ? '\n' : ',';
  return single;
}

/// From a first line such as `sep=;`, which spreadsheets honour, and may quote or pad.
std::optional<char> declaredSeparator(std::string_view line) {
  std::string_view rest = line.substr(line.starts_with('"'));
  if (rest.size() < 5 || lowerCase(rest.substr(0, 4)) != "sep=" || rest[4] == '"' ||
      rest.find_first_not_of(std::string{rest[4], '"', ' '}, 5) != std::string_view::npos)
    return std::nullopt;
  return rest[4];
}

} // namespace

std::optional<TableLayout> findLayout(std::string_view text, const CsvRequest &request) {
  // DOS ended a text file with this.
  text.remove_suffix(text.ends_with('\x1A'));
  std::string_view firstLine = text.substr(0, text.find_first_of("\r\n"));
  std::optional<char> separator = declaredSeparator(firstLine);
  text.remove_prefix(separator ? firstLine.size() : 0);
  std::optional<Reading> reading =
      separator ? read(text, *separator, request) : guess(text, request);
  if (!reading)
    return std::nullopt;

  TableLayout layout{text, reading->separator, reading->margin};
  layout.hasRowLabels = reading->header && labelsItsRows(*reading, *reading->header);
  if (reading->header)
    layout.header = reading->rows[*reading->header];
  if (request.headerLines)
    layout.dataLine = std::min(*request.headerLines, std::ssize(text)) + 1;
  else if (layout.header)
    layout.dataLine = layout.header->line + 1;
  else if (reading->first > 0)
    layout.dataLine = reading->rows[reading->first].line;
  if (!request.headerLines && !reading->body().empty())
    layout.doubt = findDoubt(*reading);

  // A stray quote cuts the sample short, and is then the cause of whatever looks wrong.
  Scanner scanner(text, layout.separator, layout.margin);
  int64_t lastSampled = reading->rows.empty() ? 0 : reading->rows.back().line;
  for (Record record; scanner.next(record);) {
    bool isBlank = record.used == 0 && !record.isQuotedBlank();
    if (!layout.first && !isBlank && record.line >= layout.dataLine &&
        !isComment(record, reading->cells))
      layout.first = record;
    if (layout.first && record.line > lastSampled)
      break;
  }
  if (!scanner.finish())
    return std::nullopt;
  if (!layout.header && !layout.first)
    return refuse("there is no header and no data");
  return layout;
}

} // namespace oblea::rt::data::csv
