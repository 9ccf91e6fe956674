#include "runtime/plan/Pictures.h"

#include <cstring>
#include <numeric>
#include <optional>
#include <set>

namespace oblea::rt {
namespace {

constexpr int64_t mostTaps = 1 << 16;

/// A distance in memory, and then in the coordinate of each pad.
using Move = std::array<int64_t, 3>;

struct Axis {
  int64_t extent = 1;
  Move move{};
};

/// The axes that make up the rows or the columns of a factor, from the innermost on.
std::vector<Axis> axesOf(const MatrixOperand &factor, bool ofRows, int64_t count) {
  std::vector<std::pair<int64_t, std::span<const Jump>>> sides;
  auto add = [&](const auto &matrix) {
    sides.emplace_back(ofRows ? matrix.rowStride : matrix.columnStride,
                       ofRows ? matrix.rowJumps : matrix.columnJumps);
  };
  add(factor);
  std::ranges::for_each(factor.pads, add);
  std::set<int64_t> ends = {count};
  for (auto [stride, jumps] : sides)
    for (Jump jump : jumps)
      ends.insert(jump.every);
  ends.erase(1);
  std::vector<Axis> axes;
  for (int64_t unit = 1; int64_t end : ends) {
    Axis &axis = axes.emplace_back(end / unit);
    for (int64_t *move = axis.move.data(); auto [stride, jumps] : sides) {
      *move = unit * stride;
      for (auto [every, by] : jumps)
        *move += unit / every * by;
      ++move;
    }
    unit = end;
  }
  return axes;
}

/// How windows slide along one axis of the picture.
struct Sliding {
  Picture::Direction direction;
  /// From one element of the picture to the next.
  Move move{};
  /// The axis of the factor's rows that goes through a window in this direction, if any does.
  const Axis *taps = nullptr;
  int64_t dilation = 0;

  /// Narrows what is shown to where the pad's coordinate, which moves by `step`, is in its range.
  void crop(const MatrixPad &pad, int64_t step) {
    // A coordinate that falls is the mirror image of one that rises.
    int64_t offset = step < 0 ? pad.extent - 1 - pad.offset : pad.offset;
    auto firstFrom = [&](int64_t least) {
      return divideUp(std::max<int64_t>(least - offset, 0), std::abs(step));
    };
    direction.firstShown = std::max(direction.firstShown, firstFrom(0));
    direction.endShown = std::min(direction.endShown, firstFrom(pad.extent));
  }
};

/// Gives nothing unless the taps move the way that the places do.
std::optional<Sliding> slidingOf(const Axis &places, const Axis &taps) {
  int64_t stride = std::gcd(places.move[0], std::gcd(places.move[1], places.move[2]));
  int64_t dilation = std::gcd(taps.move[0], std::gcd(taps.move[1], taps.move[2]));
  if (stride == 0 || dilation == 0)
    return std::nullopt;
  int64_t common = std::gcd(stride, dilation);
  Sliding sliding{.taps = &taps, .dilation = dilation / common};
  for (size_t i = 0; i < sliding.move.size(); ++i) {
    if (places.move[i] / stride != taps.move[i] / dilation)
      return std::nullopt;
    sliding.move[i] = places.move[i] / stride * common;
  }
  sliding.direction = {places.extent, stride / common, (taps.extent - 1) * sliding.dilation + 1};
  return sliding;
}

/// Takes the axis of the rows that saves most, when `count` places are copied at once.
Sliding bestSliding(const Axis &places, int64_t count, std::span<const Axis> rows,
                    const Axis *taken) {
  Sliding best{.direction = {places.extent, 1, 1}, .move = places.move};
  auto copiesOf = [&](const Sliding &sliding) {
    return static_cast<double>(sliding.direction.covered(count)) /
           static_cast<double>(sliding.taps ? sliding.taps->extent : 1);
  };
  for (const Axis &taps : rows)
    if (std::optional<Sliding> sliding = slidingOf(places, taps);
        sliding && &taps != taken && copiesOf(*sliding) < copiesOf(best))
      best = *sliding;
  return best;
}

/// Adds an outer axis to the offsets of the inner ones.
void repeat(std::vector<int64_t> &offsets, int64_t extent, int64_t move) {
  for (int64_t i = 0, count = std::ssize(offsets) * (extent - 1); i < count; ++i)
    offsets.push_back(offsets[i] + move);
}

template <int64_t Item> void copyRun(char *to, const char *from, int64_t count, int64_t move) {
  constexpr int64_t piece = 16;
  int64_t bytes = count * Item;
  if (move != Item || bytes < piece) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * Item, from + i * move, Item);
  } else if (bytes <= 2 * piece) {
    // A call would cost more than the copy.
    std::memcpy(to, from, piece);
    std::memcpy(to + bytes - piece, from + bytes - piece, piece);
  } else {
    std::memcpy(to, from, bytes);
  }
}

} // namespace

std::shared_ptr<const Picture> findPicture(const MatmulStep &step) {
  // Rows that are whole runs of memory are quick to pack as they are.
  if ((step.b.columnJumps.empty() && step.b.pads.empty()) || !step.limits.empty() ||
      step.b.type != step.type || step.n == 0 || step.k == 0 || step.k > mostTaps)
    return nullptr;
  std::vector<Axis> rows = axesOf(step.b, true, step.k);
  std::vector<Axis> columns = axesOf(step.b, false, step.n);
  if (columns.size() > 3)
    return nullptr;
  columns.resize(3);
  // A band of a wide picture has a few lines, or else it would be mostly margin.
  int64_t widest = Picture::placesInBand / std::min<int64_t>(columns[1].extent, 4);
  int64_t width = divideUp(columns[0].extent, divideUp(columns[0].extent, widest));
  int64_t height = std::min(columns[1].extent, Picture::placesInBand / width);
  Sliding across = bestSliding(columns[0], width, rows, nullptr);
  Sliding down = bestSliding(columns[1], height, rows, across.taps);

  // Each pad has to be a margin in one direction, the same for all planes and pictures.
  for (size_t part = 1; const MatrixPad &pad : step.b.pads) {
    auto crosses = [&](const Axis &axis) {
      return &axis != across.taps && &axis != down.taps && axis.move[part] != 0;
    };
    if ((across.move[part] != 0) == (down.move[part] != 0) || std::ranges::any_of(rows, crosses) ||
        crosses(columns[2]))
      return nullptr;
    Sliding &padded = across.move[part] != 0 ? across : down;
    padded.crop(pad, padded.move[part++]);
  }

  int64_t item = byteSize(step.type);
  Picture picture{.across = across.direction,
                  .down = down.direction,
                  .count = columns[2].extent,
                  .move = columns[2].move[0] * item,
                  .planes = {0},
                  .bandWidth = width,
                  .pitch = across.direction.covered(width) * item,
                  .taps = {0}};
  picture.across.move = across.move[0] * item;
  picture.down.move = down.move[0] * item;
  for (const Axis &axis : rows)
    if (&axis != across.taps && &axis != down.taps)
      repeat(picture.planes, axis.extent, axis.move[0] * item);
  if (5 * picture.lineBytes() * picture.down.covered(height) > 3 * step.k * width * height * item)
    return nullptr;
  // With an odd number of cache lines, long planes spread over the cache's sets.
  if (picture.pitch > 128)
    picture.pitch = (divideUp(picture.pitch, 64) | 1) * 64;
  for (int64_t plane = picture.pitch; const Axis &axis : rows)
    repeat(picture.taps, axis.extent,
           &axis == across.taps ? across.dilation * item
           : &axis == down.taps ? down.dilation * picture.lineBytes()
                                : std::exchange(plane, plane * axis.extent));
  return std::make_shared<Picture>(std::move(picture));
}

void copyBand(const Picture &picture, Rectangle band, DType type, const char *source,
              char *target) {
  int64_t item = byteSize(type);
  const Picture::Direction &across = picture.across;
  const Picture::Direction &down = picture.down;
  int64_t left = band.x * across.stride;
  int64_t first = std::max(left, across.firstShown);
  int64_t count = std::min(left + across.covered(band.width), across.endShown) - first;
  int64_t top = band.y * down.stride;
  for (int64_t y = top; y < top + down.covered(band.height); ++y, target += picture.lineBytes()) {
    bool isShown = y >= down.firstShown && y < down.endShown && count > 0;
    if (!isShown || count < across.covered(band.width))
      std::memset(target, 0, picture.lineBytes());
    if (!isShown)
      continue;
    char *to = target + (first - left) * item;
    int64_t start = y * down.move + first * across.move;
    for (int64_t plane : picture.planes) {
      const char *from = source + (start + plane);
      item == 4 ? copyRun<4>(to, from, count, across.move)
                : copyRun<8>(to, from, count, across.move);
      to += picture.pitch;
    }
  }
}

} // namespace oblea::rt
