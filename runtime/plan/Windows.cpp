#include "runtime/plan/Windows.h"

#include "runtime/plan/Panels.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/system/Unaligned.h"

#include <map>
#include <numeric>
#include <optional>
#include <unordered_map>

namespace oblea::rt {
namespace {

constexpr int64_t mostRows = 1 << 16;
constexpr int64_t mostShownBytes = 4 << 20;

/// Of each row or column.
std::vector<int64_t> positions(int64_t count, int64_t stride, std::span<const Jump> jumps) {
  std::vector<int64_t> all(count, stride);
  for (auto [every, by] : jumps)
    for (int64_t i = every; i < count; i += every)
      all[i] += by;
  all[0] = 0;
  for (int64_t i = 1; i < count; ++i)
    all[i] += all[i - 1];
  return all;
}

/// Which columns one pad shows, by a row's part of its coordinate.
class PadBits {
public:
  PadBits(const MatmulStep &step, const MatrixPad &pad)
      : ofRows(positions(step.k, pad.rowStride, pad.rowJumps)), pad(pad),
        ofColumns(positions(step.n, pad.columnStride, pad.columnJumps)) {}

  void hide(int64_t row, uint8_t *bits) {
    std::vector<uint8_t> &own = known[ofRows[row]];
    if (own.empty()) {
      own.resize(divideUp(std::ssize(ofColumns), 8));
      for (size_t column = 0; column < ofColumns.size(); ++column) {
        int64_t coordinate = pad.offset + ofRows[row] + ofColumns[column];
        own[column / 8] |= (coordinate >= 0 && coordinate < pad.extent) << column % 8;
      }
    }
    std::transform(own.begin(), own.end(), bits, bits, std::bit_and());
  }

  std::vector<int64_t> ofRows;

private:
  const MatrixPad &pad;
  std::vector<int64_t> ofColumns;
  std::map<int64_t, std::vector<uint8_t>> known;
};

/// The columns as lines of a picture.
struct Lines {
  explicit Lines(const MatmulStep &step)
      : width(step.b.columnJumps.empty() ? step.n : step.b.columnJumps[0].every),
        height(step.n / width), across(step.b.columnStride),
        down(width * across + (step.b.columnJumps.empty() ? 0 : step.b.columnJumps[0].by)) {}

  int64_t width;
  int64_t height;
  int64_t across;
  int64_t down;
};

/// How far what a row shows could move within the picture.
struct Margins {
  Margins(const Lines &lines, const uint8_t *bits)
      : top(lines.height), bottom(top), left(lines.width), right(left) {
    for (int64_t y = 0, column = 0; y < lines.height; ++y) {
      for (int64_t x = 0; x < lines.width; ++x, ++column) {
        if (!(bits[column / 8] >> column % 8 & 1)) {
          hidesSome = true;
          continue;
        }
        top = std::min(top, y);
        bottom = std::min(bottom, lines.height - 1 - y);
        left = std::min(left, x);
        right = std::min(right, lines.width - 1 - x);
      }
    }
  }

  int64_t top;
  int64_t bottom;
  int64_t left;
  int64_t right;
  bool hidesSome = false;
};

/// Rows that hide nothing get copies. Fails unless they are few, and each other row is one of them,
/// shifted within the picture.
bool shareCopies(const MatmulStep &step, WindowTable &table) {
  constexpr int64_t mostShifts = 64;
  int64_t item = byteSize(step.type);
  Lines lines(step);
  std::map<int64_t, Margins> margins;
  std::unordered_map<int64_t, int64_t> numbers;
  for (WindowRow row : table.rows)
    if (!margins.try_emplace(row.bits, lines, &table.shown[row.bits]).first->second.hidesSome &&
        numbers.try_emplace(row.offset / item, std::ssize(table.copied)).second)
      table.copied.push_back(row.offset / item);
  auto placeOf = [&](WindowRow row) -> std::optional<int64_t> {
    auto [top, bottom, left, right, hidesSome] = margins.at(row.bits);
    for (int64_t y = -top; y <= bottom && (top + bottom + 1) * (left + right + 1) <= mostShifts;
         ++y)
      for (int64_t x = -left; x <= right; ++x)
        if (auto copy = numbers.find(row.offset / item - y * lines.down - x * lines.across);
            copy != numbers.end())
          return (copy->second * step.n + y * lines.width + x) * item;
    return std::nullopt;
  };
  return 2 * std::ssize(table.copied) <= step.k &&
         std::ranges::all_of(table.rows, [&](WindowRow &row) {
           std::optional<int64_t> place = placeOf(row);
           row.offset = place.value_or(0);
           return place.has_value();
         });
}

template <typename T> void copyRow(const Lines &lines, const char *source, char *target) {
  auto *to = reinterpret_cast<T *>(target);
  int64_t width = lines.width;
  for (int64_t y = 0; y < lines.height; ++y, to += width) {
    const auto *from = reinterpret_cast<const Unaligned<T> *>(source) + y * lines.down;
    auto copy = [&](int64_t stride) {
      for (int64_t x = 0; x < width; ++x)
        to[x] = from[x * stride];
    };
    lines.across == 2 ? copy(2) : copy(lines.across);
  }
}

} // namespace

std::shared_ptr<const WindowTable> tabulateWindows(const MatmulStep &step) {
  const MatrixOperand &b = step.b;
  bool isRun = b.columnStride == 1 && b.columnJumps.empty();
  // A matrix that the stack shares would be copied many times.
  bool isShared =
      !std::ranges::equal(b.batchStrides, step.batch, [](int64_t stride, int64_t extent) {
        return stride != 0 || extent == 1;
      });
  if (b.isStrided() || b.type != step.type ||
      (!isRun && (b.pads.empty() || b.columnJumps.size() > 1 || isShared)) || step.k == 0 ||
      step.k > mostRows || step.n > mostShownBytes / 2)
    return nullptr;
  std::vector<PadBits> pads;
  pads.reserve(b.pads.size());
  for (const MatrixPad &pad : b.pads)
    pads.emplace_back(step, pad);
  auto table = std::make_shared<WindowTable>();
  std::map<std::pair<int64_t, int64_t>, int64_t> starts;
  for (int64_t offset : positions(step.k, b.rowStride, b.rowJumps)) {
    int64_t row = std::ssize(table->rows);
    auto [start, isNew] = starts.try_emplace(
        pads.empty() ? std::pair<int64_t, int64_t>()
                     : std::pair(pads.front().ofRows[row], pads.back().ofRows[row]),
        std::ssize(table->shown));
    table->rows.push_back({offset * byteSize(b.type), start->second});
    if (!isNew)
      continue;
    if (start->second + step.n / 8 > mostShownBytes)
      return nullptr;
    table->shown.insert(table->shown.end(), step.n / 8, 0xff);
    table->shown.push_back((1 << step.n % 8) - 1);
    table->shown.insert(table->shown.end(), 8, 0);
    for (PadBits &pad : pads)
      pad.hide(row, &table->shown[start->second]);
  }
  return isRun || shareCopies(step, *table) ? table : nullptr;
}

void prefetchRows(std::span<const WindowRow> rows, const char *first, int64_t bytes) {
  // Neighbouring rows overlap in memory.
  int64_t begin = 0;
  int64_t end = INT64_MIN;
  for (WindowRow row : rows) {
    if (row.offset < begin || row.offset > end)
      begin = end = row.offset;
    for (; end < row.offset + bytes + 63; end += 64)
      __builtin_prefetch(first + end, 0, 2);
  }
}

int64_t copiedBytes(const MatmulStep &step) {
  return step.windows
             ? roundUp(std::ssize(step.windows->copied) * step.n * byteSize(step.type), 256)
             : 0;
}

void copyWindowRows(const MatmulStep &step, char *const *buffers, char *target, int workers) {
  const std::vector<int64_t> &copied = step.windows->copied;
  int64_t matrices =
      std::reduce(step.batch.begin(), step.batch.end(), int64_t{1}, std::multiplies());
  int64_t item = byteSize(step.type);
  Lines lines(step);
  parallelFor(matrices * std::ssize(copied), workers, [&](int64_t task, int) {
    auto [matrix, row] = std::div(task, std::ssize(copied));
    (item == 4 ? copyRow<uint32_t>
               : copyRow<uint64_t>)(lines, matrixOf(step, buffers, 1, matrix) + copied[row] * item,
                                    target + matrix * copiedBytes(step) + row * step.n * item);
  });
}

} // namespace oblea::rt
