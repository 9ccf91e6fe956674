// One pass finds the table's size and its decimal marks, and a second fills the tensor.
#include "runtime/data/Csv.h"
#include "runtime/data/CsvLayout.h"
#include "runtime/data/CsvNames.h"
#include "runtime/data/CsvNumber.h"
#include "runtime/data/Messages.h"
#include "runtime/system/Decode.h"
#include "runtime/system/Error.h"
#include "runtime/system/Utf8.h"

#include <cmath>
#include <numeric>

namespace oblea::rt::data {
namespace {

using namespace csv;

std::string counted(size_t count) {
  return std::to_string(count) + (count == 1 ? " cell" : " cells");
}

/// A file may be in an old encoding such as Windows-1252. That matters only where such a character
/// is needed: for that text this gives the cause, and for any other nothing.
std::string blameEncoding(const DecodedText &file, std::string_view text) {
  return file.firstInvalid && text.find(replacementCharacter) != std::string_view::npos
             ? file.describeInvalid() + "; save the file as UTF-8"
             : "";
}

std::string blameEncoding(const DecodedText &file, const Record &record) {
  for (const Cell &cell : record.cells)
    if (std::string cause = blameEncoding(file, cell.text); !cause.empty())
      return cause;
  return "";
}

bool checkNoDoubt(const TableLayout &layout) {
  if (layout.doubt.empty() || !layout.first)
    return true;
  int64_t line = layout.first->line;
  return failAt(line, "cannot tell whether this is a header or data, since " + layout.doubt +
                          "; pass headerLines, which is " + std::to_string(line) +
                          " if it is a header and " + std::to_string(line - 1) + " if it is data");
}

class Reader {
public:
  Reader(const DecodedText &file, TableLayout found, const CsvRequest &request, DType type)
      : file(file), layout(std::move(found)), request(request), type(type) {
    if (layout.header && layout.hasRowLabels) {
      layout.header->cells.emplace(layout.header->cells.begin());
      ++layout.header->used;
    }
    if (layout.header)
      names = namesOf(*layout.header);
  }

  Ref<Tensor> read() {
    if ((request.columns && !select(*request.columns)) || !measure())
      return {};
    if (!request.columns) {
      columns.resize(width - layout.hasRowLabels);
      std::iota(columns.begin(), columns.end(), size_t{layout.hasRowLabels});
    }
    int64_t shape[] = {rows, std::ssize(columns)};
    Ref<Tensor> table(checkShape(shape) ? newTensor(type, Layout::rowMajor(shape)) : nullptr);
    int64_t position = 0;
    auto fill = [&](const Record &record) {
      for (size_t column : columns)
        if (!readCell(record, column, table->address(position++)))
          return false;
      return position < table->layout.size() || checkNotTotal(record, *table);
    };
    return table && forEachRow(fill) && checkNoDoubt(layout) ? std::move(table) : Ref<Tensor>();
  }

private:
  /// What the cells of a column say about its decimal mark.
  struct Evidence {
    uint8_t marks = NoMark;
    bool hasText = false;
  };

  const Record &reference() const { return layout.header ? *layout.header : *layout.first; }

  /// A blank row of the table's length is a gap to a spreadsheet and missing values to pandas. So
  /// above a row with values, it is an error unless the caller has said where the data begins.
  template <typename Visit> bool forEachRow(Visit visit) const {
    Scanner scanner(layout.text, layout.separator, layout.margin);
    size_t cells = reference().cells.size();
    size_t used = std::max<size_t>(reference().used, 1);
    // The lines of such rows since the last row with values.
    std::vector<int64_t> blankLines;
    bool hasBegun = layout.header || request.headerLines;
    auto visitBlanks = [&] {
      for (int64_t line : std::exchange(blankLines, {}))
        if (!visit(Record{.cells = std::vector<Cell>(cells), .line = line}))
          return false;
      return true;
    };
    for (Record record; scanner.next(record);) {
      if (!checkInterrupt())
        return false;
      if (record.line < layout.dataLine || isComment(record, cells))
        continue;
      if (record.used == 0 && !(record.isQuotedBlank() && used == 1)) {
        bool isEmptyLine = record.cells.size() == 1;
        if (isEmptyLine ? cells == 1 && hasBegun : record.cells.size() >= used)
          blankLines.push_back(record.line);
        if (request.headerLines && !isEmptyLine && !visitBlanks())
          return false;
        continue;
      }
      hasBegun = true;
      if (!blankLines.empty() && !request.headerLines)
        return failAt(blankLines[0], "cannot tell whether this blank row is a gap or missing "
                                     "values; remove it, or pass " +
                                         std::to_string(layout.dataLine - 1) +
                                         " as headerLines to read it as NaN");
      if (record.used == 1 && startsAsComment(record))
        return failAt(record.line, "cannot tell whether this is a comment or a row; remove the "
                                   "separators after it, or put its first cell in quotes");
      if (!visitBlanks() || !visit(record))
        return false;
    }
    return scanner.finish();
  }

  bool select(const Names &wanted) {
    if (!layout.header)
      return failAt(reference().line, "there is no header that has these columns");
    NameIndex index(names);
    for (const std::string &name : wanted) {
      std::optional<size_t> column = index.find(name);
      if (!column) {
        std::string cause = blameEncoding(file, *layout.header);
        return failAt(layout.header->line, "there is no column " + quote(name) + listNames() +
                                               (cause.empty() ? "" : "; " + cause));
      }
      if (*column == NameIndex::repeated)
        return failAt(layout.header->line, "more than one column is named " + quote(name));
      columns.push_back(*column);
    }
    return true;
  }

  std::string listNames() const {
    constexpr size_t most = 20;
    std::string list;
    for (size_t i = 0; i < std::min(names.size(), most); ++i)
      list += (i ? ", " : "; the header has ") + quote(names[i]);
    return names.size() > most ? list + ", ..." : list;
  }

  /// Blank cells may trail any row, so the width is known only at the end.
  bool measure() {
    const Record &model = reference();
    evidence.resize(model.cells.size());
    width = std::max<size_t>(model.used, 1);
    struct {
      size_t cells;
      int64_t line;
    } shortest{model.cells.size(), model.line};
    auto failRagged = [&](int64_t line, size_t cells, size_t expected) {
      return failAt(line, "this row has " + counted(cells) + ", but " +
                              (layout.header ? "the header on line " : "line ") +
                              std::to_string(model.line) + " has " + std::to_string(expected));
    };
    bool scanned = forEachRow([&](const Record &record) {
      if (record.used > model.cells.size())
        return failRagged(record.line, record.used, model.cells.size());
      width = std::max(width, record.used);
      if (record.cells.size() < shortest.cells)
        shortest = {record.cells.size(), record.line};
      for (size_t column = 0; column < record.used; ++column)
        weigh(record.cells[column].text, evidence[column]);
      ++rows;
      return shortest.cells >= width || failRagged(shortest.line, shortest.cells, width);
    });
    for (const Evidence &column : evidence)
      fileMarks |= column.hasText ? 0 : column.marks;
    return scanned;
  }

  void weigh(std::string_view cell, Evidence &column) {
    bool hasComma = cell.find(',') != std::string_view::npos;
    // Most cells of most files can only repeat what is known.
    if (!hasComma && (column.marks == Point || cell.find('.') == std::string_view::npos))
      return;
    Marks marks = possibleMarks(cell);
    // Nobody groups digits with points in a file that commas separate, unless commas show up too.
    if (marks == EitherMark && !hasComma && layout.separator == ',')
      hasBarePoint = true;
    column.hasText = column.hasText || marks == NoMark;
    column.marks |= marks == EitherMark ? NoMark : marks;
  }

  /// For a cell such as `1,234`: what its column does, or else the file, or else custom.
  Marks settleMark(std::string_view cell, size_t column) const {
    if (uint8_t marks = evidence[column].marks ? evidence[column].marks : fileMarks)
      return static_cast<Marks>(marks);
    bool hasComma = cell.find(',') != std::string_view::npos;
    if (layout.separator == ';')
      return hasComma ? Comma : EitherMark;
    return !hasComma || hasBarePoint ? Point : EitherMark;
  }

  bool failCell(const Record &record, size_t column, const std::string &cause) const {
    std::string name = column < names.size() ? " (" + quote(names[column]) + ")" : "";
    return fail(ErrorCode::Data, "line " + std::to_string(record.line) + ", column " +
                                     std::to_string(layout.margin + column + 1) + name + ": " +
                                     cause);
  }

  /// For a cell that is no number.
  std::string adviceOn(const Record &record, std::string_view cell) const {
    std::string cause = blameEncoding(file, cell);
    if (!cause.empty() && classify(cell) == Content::Malformed)
      return "; " + cause;
    if (!layout.first || record.line != layout.first->line)
      return "";
    std::string advice = "; if this line is a header or units, pass " +
                         std::to_string(record.line) + " as headerLines";
    if (layout.header && columns.size() > 1)
      advice += "; to leave a column out, select the others by name";
    return advice;
  }

  bool readCell(const Record &record, size_t column, char *element) {
    std::string_view cell = record.cells[column].text;
    Marks mark = dependsOnMark(cell) ? settleMark(cell, column) : Point;
    if (mark == EitherMark && possibleMarks(cell) == EitherMark)
      return failCell(record, column,
                      "cannot tell whether " + quote(cell) +
                          " has a decimal mark or a thousands separator; remove the separators, "
                          "or write one number of this column with four decimals");
    if (!parseNumber(cell, mark == Comma ? Comma : Point, number) &&
        !parseNumber(cell, mark == Comma ? Point : Comma, number))
      return failCell(record, column, quote(cell) + " is not a number" + adviceOn(record, cell));
    std::optional<Slot> value = convert(number, type);
    if (value) {
      storeScalar(type, element, *value);
      return true;
    }
    std::string typeName(nameOf(type));
    return failCell(record, column,
                    number.kind == Number::Missing
                        ? "the value is missing, and " + typeName + " has no NaN"
                        : typeName + " cannot hold " + quote(cell));
  }

  /// With its label in a column that is left out, a row of totals would pass for data.
  bool checkNotTotal(const Record &last, const Tensor &table) const {
    auto isLabel = [](const Cell &cell) {
      std::string label = lowerCase(cell.text);
      return label.find("total") != std::string::npos || label.starts_with("sum") ||
             label.starts_with("gesamt");
    };
    if (rows < 3 || std::ranges::none_of(last.cells, isLabel))
      return true;
    for (int64_t column = 0; column < std::ssize(columns); ++column) {
      auto valueAt = [&](int64_t row) {
        return toDouble(type, loadScalar(type, table.address(row * std::ssize(columns) + column)));
      };
      double sum = 0;
      for (int64_t row = 0; row + 1 < rows; ++row)
        sum += std::isnan(valueAt(row)) ? 0 : valueAt(row);
      if (std::abs(valueAt(rows - 1) - sum) < 1e-3 * std::abs(sum))
        return failAt(last.line, "this looks like a row of totals; remove it, or change its label "
                                 "if it is data");
    }
    return true;
  }

  const DecodedText &file;
  TableLayout layout;
  const CsvRequest &request;
  DType type;
  Names names;
  /// Those of the file that the result has, in its order.
  std::vector<size_t> columns;
  size_t width = 0;
  int64_t rows = 0;
  std::vector<Evidence> evidence;
  uint8_t fileMarks = NoMark;
  bool hasBarePoint = false;
  Number number;
};

} // namespace

Ref<Tensor> parseCsv(std::string_view bytes, DType type, const CsvRequest &request) {
  DecodedText file = decodeText(bytes);
  std::optional<TableLayout> layout =
      checkIsText(bytes, file.text) ? findLayout(file.text, request) : std::nullopt;
  return layout ? Reader(file, std::move(*layout), request, type).read() : Ref<Tensor>();
}

std::optional<Names> parseCsvHeader(std::string_view bytes, const CsvRequest &request) {
  DecodedText file = decodeText(bytes);
  std::optional<TableLayout> layout =
      checkIsText(bytes, file.text) ? findLayout(file.text, request) : std::nullopt;
  if (!layout || !checkNoDoubt(*layout))
    return std::nullopt;
  if (!layout->header)
    return Names();
  if (std::string cause = blameEncoding(file, *layout->header); !cause.empty()) {
    failAt(layout->header->line, cause);
    return std::nullopt;
  }
  return namesOf(*layout->header);
}

} // namespace oblea::rt::data
