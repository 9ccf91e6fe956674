#include "runtime/tensor/Layout.h"

#include "runtime/system/Error.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace oblea::rt {
namespace {

/// Gives `target` strides over the memory of `source`, if each run of axes that the reshape
/// merges is evenly spaced.
bool restride(const Layout &source, Layout &target) {
  int64_t from = source.rank;
  int64_t available = 1; // What is left of the current evenly spaced run.
  int64_t step = 1;
  for (int64_t to = target.rank; to-- > 0;) {
    while (available % target.extents[to] != 0) {
      if (source.extents[--from] == 1)
        continue;
      if (available == 1)
        step = source.steps[from];
      else if (source.steps[from] != step * available)
        return false;
      available *= source.extents[from];
    }
    target.steps[to] = step;
    step *= target.extents[to];
    available /= target.extents[to];
  }
  return true;
}

} // namespace

std::nullopt_t failShape(std::string message) {
  fail(ErrorCode::Shape, std::move(message));
  return std::nullopt;
}

std::optional<View> reshape(const Layout &source, Dims requested) {
  std::vector<int64_t> shape(requested.begin(), requested.end());
  auto inferred = std::ranges::find(shape, -1);
  if (inferred != shape.end())
    *inferred = 1;
  auto mismatch = [&] {
    return failShape("cannot reshape " + toString(source.shape()) + " to " + toString(requested));
  };
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    return mismatch();
  if (!checkShape(shape))
    return std::nullopt;
  if (inferred != shape.end()) {
    int64_t known = Layout::rowMajor(shape).size();
    if (known == 0)
      return mismatch();
    *inferred = source.size() / known;
  }
  View view{.layout = Layout::rowMajor(shape)};
  if (view.layout.size() != source.size())
    return mismatch();
  if (!source.isRowMajor() && !restride(source, view.layout))
    view = {.layout = Layout::rowMajor(shape), .needsCopy = true};
  return view;
}

std::optional<View> permute(const Layout &source, Dims order) {
  auto mismatch = [&] {
    return failShape(toString(order) + " is no permutation of the axes of shape " +
                     toString(source.shape()));
  };
  if (std::ssize(order) != source.rank)
    return mismatch();
  View view;
  unsigned seen = 0;
  for (int64_t axis : order) {
    axis += axis < 0 ? source.rank : 0;
    if (axis < 0 || axis >= source.rank || (seen >> axis & 1))
      return mismatch();
    seen |= 1U << axis;
    view.order[view.layout.rank] = axis;
    view.layout.append(source.extents[axis], source.steps[axis]);
  }
  return view;
}

std::optional<View> broadcast(const Layout &source, Dims shape) {
  if (!checkShape(shape))
    return std::nullopt;
  View view{.readOnly = true};
  int64_t added = std::ssize(shape) - source.rank;
  for (int64_t axis = 0; added >= 0 && axis < std::ssize(shape); ++axis) {
    int64_t extent = axis < added ? 1 : source.extents[axis - added];
    if (extent != 1 && extent != shape[axis])
      break;
    view.layout.append(shape[axis], extent == 1 ? 0 : source.steps[axis - added]);
  }
  if (added < 0 || view.layout.rank != std::ssize(shape))
    return failShape("cannot broadcast " + toString(source.shape()) + " to " + toString(shape));
  return view;
}

Layout Layout::rowMajor(Dims shape) {
  Layout layout;
  layout.rank = std::ssize(shape);
  int64_t step = 1;
  for (int64_t axis = layout.rank; axis-- > 0;) {
    layout.extents[axis] = shape[axis];
    layout.steps[axis] = step;
    step *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

int64_t Layout::size() const {
  return std::accumulate(extents.begin(), extents.begin() + rank, int64_t{1}, std::multiplies());
}

bool Layout::isRowMajor() const {
  int64_t step = 1;
  for (int64_t axis = rank; axis-- > 0;) {
    if (extents[axis] != 1 && steps[axis] != step)
      return size() == 0;
    step *= extents[axis];
  }
  return true;
}

int64_t Layout::offsetOf(int64_t position) const {
  int64_t offset = 0;
  for (int64_t axis = rank; axis-- > 1;) {
    offset += position % extents[axis] * steps[axis];
    position /= extents[axis];
  }
  return offset + position * steps[0];
}

std::pair<int64_t, int64_t> Layout::span() const {
  if (size() == 0)
    return {0, 0};
  int64_t low = 0;
  int64_t high = 1;
  for (int64_t axis = 0; axis < rank; ++axis)
    (steps[axis] < 0 ? low : high) += (extents[axis] - 1) * steps[axis];
  return {low, high};
}

void Layout::append(int64_t extent, int64_t step) {
  extents[rank] = extent;
  steps[rank++] = step;
}

std::string toString(Dims shape) {
  std::string text = "[";
  for (size_t i = 0; i < shape.size(); ++i)
    text += (i ? ", " : "") + std::to_string(shape[i]);
  return text + "]";
}

bool checkShape(Dims shape) {
  if (shape.size() > maxRank)
    return fail(ErrorCode::Shape, "a tensor has at most " + std::to_string(maxRank) +
                                      " axes, not " + std::to_string(shape.size()));
  // The headroom lets sizes be turned into bytes and rounded up without further checks.
  int64_t size = 64;
  for (int64_t extent : shape) {
    if (extent < 0)
      return fail(ErrorCode::Shape, "shape " + toString(shape) + " has a negative extent");
    if (__builtin_mul_overflow(size, std::max<int64_t>(extent, 1), &size))
      return fail(ErrorCode::Shape, "shape " + toString(shape) + " has too many elements");
  }
  return true;
}

std::optional<int64_t> resolveAxis(int64_t axis, Dims shape) {
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape))
    return failShape("there is no axis " + std::to_string(axis) + " in shape " + toString(shape));
  return axis < 0 ? axis + std::ssize(shape) : axis;
}

bool failIndex(int64_t index, int64_t axis, Dims shape) {
  std::string where = axis < 0 ? "" : "axis " + std::to_string(axis) + " of ";
  return fail(ErrorCode::Index, "index " + std::to_string(index) + " is outside " + where +
                                    "shape " + toString(shape));
}

bool failIndexCount(int64_t count, Dims shape) {
  return fail(ErrorCode::Shape,
              "a tensor of shape " + toString(shape) + " takes " + std::to_string(shape.size()) +
                  (shape.size() == 1 ? " index" : " indices") + ", not " + std::to_string(count) +
                  (count < std::ssize(shape) ? "; for a row or a block, write m[i, ...]" : ""));
}

bool failRagged(int64_t axis, int64_t one, int64_t other) {
  return fail(ErrorCode::Shape, "these rows are ragged: along axis " + std::to_string(axis) +
                                    ", one has length " + std::to_string(one) + " and another " +
                                    std::to_string(other));
}

} // namespace oblea::rt
