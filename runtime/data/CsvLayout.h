// What a CSV file does not say about itself: its separator, and where titles end and data begins.
#pragma once

#include "runtime/data/CsvText.h"

namespace oblea::rt::data::csv {

struct TableLayout {
  /// `'\n'` if there is one column, whose commas belong to its numbers.
  char separator = ',';
  /// Blank columns on the left, which no record includes.
  size_t margin = 0;
  std::optional<Record> header;
  /// The header, and the rows next to it that could as well be: units, or a title that fills a row.
  std::vector<Record> headings;
  /// The first record of data, and the one after it.
  std::optional<Record> first, second;
  /// `first` may be meant as a header, although it has numbers or follows another.
  bool firstMayBeHeader = false;
};

/// Looks at the first thousand records. Fails through `rt::fail`.
std::optional<TableLayout> findLayout(std::string_view text);

/// A line such as `# note`, in a table of this many columns.
bool isComment(const Record &record, size_t columns);

/// Whether a spreadsheet would take this text for a formula or a `sep=` line, or drop its leading
/// apostrophe.
bool needsApostrophe(std::string_view text);

/// The record's cells as column names, up to the last that is not blank.
std::vector<std::string> namesOf(const Record &header);

} // namespace oblea::rt::data::csv
