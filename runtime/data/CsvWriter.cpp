#include "runtime/data/Csv.h"
#include "runtime/data/CsvLayout.h"
#include "runtime/data/CsvNames.h"
#include "runtime/data/CsvNumber.h"
#include "runtime/system/Error.h"

#include <algorithm>

namespace oblea::rt::data {
namespace {

using namespace csv;

/// A leading apostrophe is how spreadsheets mark text that is neither a formula nor a number.
std::string headerLine(const Names &header, bool markNumbers) {
  std::string line;
  for (const std::string &name : header) {
    bool mark = needsApostrophe(name) || (markNumbers && classify(name) != Content::Word);
    line += line.empty() ? "\"" : ",\"";
    line += mark ? "'" : "";
    for (char letter : name)
      line.append(letter == '"' ? 2 : 1, letter);
    line += '"';
  }
  return line + '\n';
}

/// `suffix` follows each number.
void appendRow(std::string &text, const Tensor &table, int64_t row, std::string_view suffix = "") {
  const Layout &layout = table.layout;
  int64_t columns = layout.rank == 1 ? 1 : layout.extents[1];
  for (int64_t column = 0; column < columns; ++column) {
    const char *element = table.address(row * layout.steps[0] + column * layout.steps[1]);
    appendNumber(text, table.dtype(), loadScalar(table.dtype(), element));
    text += suffix;
    text += column + 1 < columns ? ',' : '\n';
  }
}

/// Whether the first row, with no header above it, would pass for one if fractions followed.
bool startsLikeHeader(const Tensor &table, int64_t columns) {
  std::string text;
  appendRow(text, table, 0);
  for (int64_t column = 0; column < columns; ++column)
    text += column + 1 < columns ? "0.5," : "0.5\n";
  std::optional<TableLayout> layout = findLayout(text, {});
  return isFloat(table.dtype()) && layout && !layout->doubt.empty();
}

/// The plainest spelling of the header that is read as this header above this table.
std::optional<std::string> spellHeader(const Tensor &table, const Names &header) {
  std::string rows;
  for (int64_t row = 0; row < std::min<int64_t>(table.layout.extents[0], 2); ++row)
    appendRow(rows, table, row);
  for (bool markNumbers : {false, true}) {
    std::string line = headerLine(header, markNumbers);
    std::string text = line + rows;
    std::optional<TableLayout> layout = findLayout(text, {});
    if (checkIsText(text, text) && layout && layout->header && namesOf(*layout->header) == header)
      return line;
  }
  fail(ErrorCode::Data,
       "this header would not read back as it is; remove control characters from its names");
  return std::nullopt;
}

} // namespace

bool formatCsv(const Tensor &table, const Names &header,
               const std::function<bool(std::string_view)> &write) {
  const Layout &layout = table.layout;
  int64_t columns = layout.rank == 1 ? 1 : layout.extents[1];
  if (layout.rank < 1 || layout.rank > 2 || columns == 0)
    return fail(ErrorCode::Shape, "a CSV file holds shape [rows] or [rows, columns], with at least "
                                  "one column, not " +
                                      toString(layout.shape()));
  if (!header.empty() && std::ssize(header) != columns)
    return fail(ErrorCode::Shape, "the header has " + std::to_string(header.size()) +
                                      " names, but the tensor has shape " +
                                      toString(layout.shape()));
  if (!table.onHost(Access::Read))
    return false;
  // Without rows, only a header can tell the number of columns.
  Names names = header.empty() && layout.extents[0] == 0 ? Names(columns) : header;
  std::optional<std::string> text = names.empty() ? "" : spellHeader(table, names);
  if (!text || !write(*text))
    return false;
  bool marksFirstRow = names.empty() && startsLikeHeader(table, columns);
  for (int64_t row = 0; row < layout.extents[0]; ++row) {
    text->clear();
    appendRow(*text, table, row, row == 0 && marksFirstRow ? ".0" : "");
    if (!checkInterrupt() || !write(*text))
      return false;
  }
  return true;
}

} // namespace oblea::rt::data
