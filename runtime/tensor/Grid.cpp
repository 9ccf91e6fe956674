#include "runtime/tensor/Grid.h"

#include "runtime/tensor/Format.h"

#include <algorithm>
#include <cstdlib>
#include <sys/ioctl.h>
#include <unistd.h>

namespace oblea::rt {
namespace {

constexpr int64_t gap = -1;
constexpr std::string_view dots = "...";

/// The positions to show: all, or `most` of them around a gap.
std::vector<int64_t> shownOf(int64_t extent, int64_t most) {
  std::vector<int64_t> shown;
  for (int64_t i = 0; i < extent; ++i) {
    if (extent > most && i == (most + 1) / 2) {
      shown.push_back(gap);
      i = extent - most / 2;
    }
    if (i < extent)
      shown.push_back(i);
  }
  return shown;
}

struct Line {
  std::string opening;
  /// Of a row; without one, the line stands for what is left out.
  std::optional<int64_t> offset;
  std::string closing;
};

void findLines(const Layout &layout, int64_t axis, int64_t offset, std::vector<Line> &lines) {
  size_t first = lines.size();
  int64_t above = layout.rank - 1 - axis;
  if (above == 0) {
    lines.push_back({std::string(layout.rank, ' '), offset, ""});
  } else {
    int64_t most = layout.rank == 2 ? 20 : above == 1 ? 6 : layout.size() > 1000 ? 2 : 6;
    for (int64_t i : shownOf(layout.extents[axis], most)) {
      if (lines.size() != first)
        lines.back().closing += above == 1 ? ",\n" : ",\n\n";
      if (i == gap)
        lines.push_back({std::string(axis + 1, ' '), std::nullopt, ""});
      else
        findLines(layout, axis + 1, offset + i * layout.steps[axis], lines);
    }
  }
  lines[first].opening[axis] = '[';
  lines.back().closing += ']';
}

} // namespace

int64_t terminalWidth() {
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0)
    return size.ws_col;
  const char *columns = std::getenv("COLUMNS");
  int64_t width = columns ? std::strtol(columns, nullptr, 10) : 0;
  return width > 0 ? std::min<int64_t>(width, 1000) : 80;
}

bool appendGrid(std::string &out, const Tensor &tensor, std::string_view suffix, int64_t width) {
  const Layout &layout = tensor.layout;
  std::vector<Line> lines;
  findLines(layout, 0, 0, lines);
  int64_t extent = layout.extents[layout.rank - 1];
  // By column, and then by line. They come from both ends in turn, for as long as they fit.
  std::vector<std::vector<std::string>> front;
  std::vector<std::vector<std::string>> back;
  int64_t used = 2 * layout.rank - 1;
  for (int64_t taken = 0; taken < extent; ++taken) {
    int64_t column = taken % 2 == 0 ? taken / 2 : extent - 1 - taken / 2;
    std::vector<std::string> cells(lines.size());
    size_t longest = 0;
    for (size_t row = 0; row < lines.size(); ++row) {
      char *element =
          tensor.address(lines[row].offset.value_or(0) + column * layout.steps[layout.rank - 1]);
      if (!tensor.onHost(element, Access::Read))
        return false;
      if (lines[row].offset)
        appendValue(cells[row], scalarType(tensor.dtype()), loadScalar(tensor.dtype(), element));
      longest = std::max(longest, cells[row].size());
    }
    used += static_cast<int64_t>(longest) + 2;
    if (taken > 0 && used + (taken + 1 < extent ? std::ssize(dots) + 2 : 0) > width) {
      front.emplace_back(lines.size(), std::string(dots));
      break;
    }
    for (std::string &cell : cells)
      cell.insert(0, longest - cell.size(), ' ');
    (taken % 2 == 0 ? front : back).push_back(std::move(cells));
  }
  front.insert(front.end(), back.rbegin(), back.rend());

  size_t lastStart = 0;
  for (size_t row = 0; row < lines.size(); ++row) {
    lastStart = out.size();
    out += lines[row].opening;
    for (size_t column = 0; lines[row].offset && column < front.size(); ++column)
      out += (column ? ", " : "") + front[column][row];
    out.append(lines[row].offset ? "" : dots).append(lines[row].closing);
  }
  if (std::cmp_greater(out.size() - lastStart + suffix.size(), width))
    out += '\n';
  out += suffix;
  return true;
}

} // namespace oblea::rt
