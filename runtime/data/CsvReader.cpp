// One pass finds the table's size and its decimal marks, and a second fills the tensor.
#include "runtime/Error.h"
#include "runtime/Utf8.h"
#include "runtime/data/Csv.h"
#include "runtime/data/CsvLayout.h"
#include "runtime/data/CsvNumber.h"
#include "runtime/data/Messages.h"

#include <cmath>
#include <numeric>
#include <unordered_map>

namespace oblea::rt::data {
namespace {

using namespace csv;

std::string counted(size_t count) {
  return std::to_string(count) + (count == 1 ? " cell" : " cells");
}

/// Finds columns by name: exactly, or else apart from case and surrounding spaces.
class NameIndex {
public:
  static constexpr size_t repeated = -1;

  explicit NameIndex(const Names &names) {
    auto add = [](auto &index, const std::string &name, size_t column) {
      if (auto [entry, fresh] = index.try_emplace(name, column); !fresh)
        entry->second = repeated;
    };
    for (size_t column = 0; column < names.size(); ++column) {
      add(exact, names[column], column);
      add(loose, lowerCase(trim(names[column])), column);
    }
  }

  std::optional<size_t> find(const std::string &name) const {
    if (auto found = exact.find(name); found != exact.end())
      return found->second;
    auto found = loose.find(lowerCase(trim(name)));
    return found == loose.end() ? std::nullopt : std::optional(found->second);
  }

  bool hasAll(const Names &names) const {
    return std::ranges::all_of(names,
                               [&](const std::string &name) { return find(name).has_value(); });
  }

private:
  std::unordered_map<std::string, size_t> exact, loose;
};

class Reader {
public:
  Reader(std::string_view text, TableLayout layout, DType type)
      : text(text), layout(std::move(layout)), type(type) {
    if (this->layout.header)
      names = namesOf(*this->layout.header);
  }

  Ref<Tensor> read(const std::optional<Names> &wanted) {
    if ((wanted && !select(*wanted)) || !measure())
      return {};
    if (!wanted) {
      columns.resize(width);
      std::iota(columns.begin(), columns.end(), 0);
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
    if (!table || !forEachRow(fill))
      return {};
    if (!layout.header && layout.firstMayBeHeader) {
      failAt(layout.first->line, "cannot tell whether this is a header, since only its numbers are "
                                 "quoted; select the columns by name, or remove the quotes");
      return {};
    }
    return table;
  }

private:
  /// What the cells of a column say about its decimal mark.
  struct Evidence {
    uint8_t marks = NoMark;
    bool hasText = false;
  };

  const Record &reference() const { return layout.header ? *layout.header : *layout.first; }

  template <typename Visit> bool forEachRow(Visit visit) const {
    if (!layout.first)
      return true;
    Scanner scanner(text, layout.separator, layout.first->offset, layout.first->line,
                    layout.margin);
    size_t cells = reference().cells.size();
    for (Record record; scanner.next(record);) {
      bool isEmpty = record.used == 0 && reference().used > 1;
      if (!isEmpty && !isComment(record, cells) && !(checkInterrupt() && visit(record)))
        return false;
    }
    return scanner.finish();
  }

  bool select(const Names &wanted) {
    // Being asked for by name settles that a doubtful line is the header.
    for (const Record &heading : layout.headings) {
      if (!NameIndex(names).hasAll(wanted) && NameIndex(namesOf(heading)).hasAll(wanted)) {
        layout.header = heading;
        names = namesOf(heading);
      }
    }
    if (layout.first && (!layout.header || layout.firstMayBeHeader) && !wanted.empty() &&
        !NameIndex(names).hasAll(wanted) &&
        (NameIndex(namesOf(*layout.first)).hasAll(wanted) ||
         (!layout.header && layout.firstMayBeHeader))) {
      layout.header = std::exchange(layout.first, layout.second);
      layout.firstMayBeHeader = false;
      names = namesOf(*layout.header);
    }
    if (!layout.header)
      return failAt(layout.first->line, "there is no header to select columns from");
    NameIndex index(names);
    for (const std::string &name : wanted) {
      std::optional<size_t> column = index.find(name);
      if (!column)
        return failAt(layout.header->line, "there is no column " + quote(name) + listNames());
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

  bool readCell(const Record &record, size_t column, char *element) {
    std::string_view cell = record.cells[column].text;
    Marks mark = dependsOnMark(cell) ? settleMark(cell, column) : Point;
    if (mark == EitherMark && possibleMarks(cell) == EitherMark)
      return failCell(record, column,
                      "cannot tell whether " + quote(cell) +
                          " has a decimal mark or a thousands separator; remove the separators, "
                          "or write one number of this column with four decimals");
    if (!parseNumber(cell, mark == Comma ? Comma : Point, number) &&
        !parseNumber(cell, mark == Comma ? Point : Comma, number)) {
      std::string advice;
      if (record.line == layout.first->line && layout.firstMayBeHeader)
        advice = "; if this line is a header, select the columns by name";
      else if (record.line == layout.first->line && std::ssize(columns) > 1 && layout.header)
        advice = "; to leave a column out, select the others by name";
      return failCell(record, column, quote(cell) + " is not a number" + advice);
    }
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

  std::string_view text;
  TableLayout layout;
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

Ref<Tensor> parseCsv(std::string_view bytes, DType type, const std::optional<Names> &columns) {
  std::string storage;
  std::optional<std::string_view> text = decode(bytes, storage);
  std::optional<TableLayout> layout = text ? findLayout(*text) : std::nullopt;
  return text && layout ? Reader(*text, std::move(*layout), type).read(columns) : Ref<Tensor>();
}

std::optional<Names> parseCsvHeader(std::string_view bytes) {
  std::string storage;
  std::optional<std::string_view> text = decode(bytes, storage);
  std::optional<TableLayout> layout = text ? findLayout(*text) : std::nullopt;
  if (!layout)
    return std::nullopt;
  if (!layout->header && layout->firstMayBeHeader)
    layout->header = layout->first;
  return layout->header ? namesOf(*layout->header) : Names();
}

} // namespace oblea::rt::data
