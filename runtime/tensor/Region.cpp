#include "runtime/tensor/Region.h"

#include "runtime/system/BufferPool.h"
#include "runtime/system/Error.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace oblea::rt {
namespace {

struct Axis {
  int64_t step;
  /// The highest coordinate.
  int64_t last;
};

/// Sorts the axes by falling step, and joins those whose multiples together leave no gap.
std::vector<Axis> merged(std::vector<Axis> axes) {
  std::ranges::sort(axes, {}, &Axis::step);
  std::vector<Axis> kept;
  for (Axis axis : axes) {
    Axis *inner = kept.empty() ? nullptr : &kept.back();
    if (inner && axis.step % inner->step == 0 && axis.step / inner->step <= inner->last + 1)
      inner->last += axis.last * (axis.step / inner->step);
    else
      kept.push_back(axis);
  }
  std::ranges::reverse(kept);
  return kept;
}

/// The axes along which the address changes, in bytes and counted up from `region.low()`.
std::vector<Axis> axesOf(const Region &region) {
  std::vector<Axis> axes;
  for (int64_t i = 0; i < region.layout.rank; ++i)
    if (region.layout.extents[i] > 1 && region.layout.steps[i] != 0)
      axes.push_back(
          {std::abs(region.layout.steps[i]) * byteSize(region.type), region.layout.extents[i] - 1});
  return merged(std::move(axes));
}

/// Whether some coordinates give this offset. Only those are tried from which the later axes can
/// still reach it, which for views of one tensor leaves one or two on each axis.
bool reaches(std::span<const Axis> axes, int64_t offset) {
  if (axes.empty())
    return offset == 0;
  int64_t rest = 0;
  for (Axis axis : axes.subspan(1))
    rest += axis.step * axis.last;
  auto [step, last] = axes.front();
  int64_t lowest = offset > rest ? divideUp(offset - rest, step) : 0;
  for (int64_t i = lowest; i <= last && i * step <= offset; ++i)
    if (reaches(axes.subspan(1), offset - i * step))
      return true;
  return false;
}

/// Whether the points of `inner`, from `offset` on, are points of `outer` by a plain rule: each
/// step moves the outer coordinates by fixed amounts, and they stay in range.
bool isBoxInside(std::span<const Axis> outer, std::vector<Axis> inner, int64_t offset) {
  for (Axis axis : outer) {
    int64_t highest = offset / axis.step;
    offset %= axis.step;
    for (Axis &moving : inner) {
      highest += moving.step / axis.step * moving.last;
      moving.step %= axis.step;
    }
    if (highest > axis.last)
      return false;
  }
  return offset == 0 && std::ranges::all_of(inner, [](Axis axis) { return axis.step == 0; });
}

bool allInside(std::span<const Axis> outer, std::span<const Axis> inner, int64_t offset) {
  if (isBoxInside(outer, {inner.begin(), inner.end()}, offset))
    return true;
  if (inner.empty())
    return false;
  for (int64_t i = 0; i <= inner.front().last; ++i)
    if (!allInside(outer, inner.subspan(1), offset + i * inner.front().step))
      return false;
  return true;
}

/// Splits a group further by where its regions lie within one period of their longest step, which
/// tells the columns of a matrix apart.
std::vector<std::vector<size_t>> splitByPhase(std::span<const Region> regions,
                                              std::span<const size_t> group) {
  int64_t period = 1;
  for (size_t i : group)
    for (Axis axis : axesOf(regions[i]))
      period = std::max(period, axis.step);
  int64_t origin =
      regions[std::ranges::min(group, {}, [&](size_t i) { return regions[i].low(); })].low();
  std::vector<Region> phases;
  for (size_t i : group) {
    int64_t start = (regions[i].low() - origin) % period;
    int64_t length = byteSize(regions[i].type);
    for (Axis axis : axesOf(regions[i]))
      length += axis.step % period * axis.last;
    if (start + length > period)
      return {{group.begin(), group.end()}};
    phases.push_back({start, DType::UInt8, Layout::rowMajor({&length, 1})});
  }
  std::vector<std::vector<size_t>> parts = groupByAddress(phases);
  for (std::vector<size_t> &part : parts)
    for (size_t &number : part)
      number = group[number];
  return parts;
}

} // namespace

bool mayOverlapItself(const Layout &layout, int64_t width) {
  // It cannot if each axis steps over all that the axes with shorter steps span.
  for (int64_t axis = 0; axis < layout.rank; ++axis) {
    int64_t step = std::abs(layout.steps[axis]);
    int64_t spanned = width - 1;
    for (int64_t other = 0; other < layout.rank; ++other)
      if (other != axis && std::abs(layout.steps[other]) <= step)
        spanned += (layout.extents[other] - 1) * std::abs(layout.steps[other]);
    if (layout.extents[axis] > 1 && step <= spanned)
      return true;
  }
  return false;
}

bool overlap(const Region &left, const Region &right) {
  if (left.high() <= right.low() || right.high() <= left.low())
    return false;
  // A byte counted up from the bottom of one is a byte counted down from the top of the other.
  std::vector<Axis> axes = axesOf(left);
  std::ranges::copy(axesOf(right), std::back_inserter(axes));
  axes.push_back({1, byteSize(left.type) + byteSize(right.type) - 2});
  return reaches(merged(std::move(axes)), right.high() - 1 - left.low());
}

bool haveSameElements(const Region &left, const Region &right) {
  return left.type == right.type && (left.start - right.start) % byteSize(left.type) == 0;
}

bool contains(const Region &outer, const Region &inner) {
  return outer.type == inner.type && outer.low() <= inner.low() && inner.high() <= outer.high() &&
         !mayOverlapItself(outer.layout) &&
         allInside(axesOf(outer), axesOf(inner), inner.low() - outer.low());
}

std::vector<std::vector<size_t>> groupByAddress(std::span<const Region> regions) {
  std::vector<size_t> order(regions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return regions[i].low(); });
  std::vector<std::vector<size_t>> groups;
  int64_t end = std::numeric_limits<int64_t>::min();
  for (size_t i : order) {
    if (regions[i].low() >= end)
      groups.emplace_back();
    groups.back().push_back(i);
    end = std::max(end, regions[i].high());
  }
  for (std::vector<size_t> &group : groups)
    std::ranges::sort(group);
  return groups;
}

Ownership findOwners(std::span<const Region> regions) {
  Ownership found{std::vector<size_t>(regions.size())};
  std::vector<std::vector<size_t>> groups;
  for (const std::vector<size_t> &group : groupByAddress(regions))
    std::ranges::move(splitByPhase(regions, group), std::back_inserter(groups));
  for (std::vector<size_t> &group : groups) {
    // Whatever may contain a region comes before it.
    std::ranges::sort(group, {}, [&](size_t i) {
      return std::tuple(mayOverlapItself(regions[i].layout), -regions[i].layout.size(), i);
    });
    std::vector<size_t> owners;
    for (size_t i : group) {
      auto met = std::ranges::find_if(
          owners, [&](size_t owner) { return overlap(regions[owner], regions[i]); });
      if (met == owners.end()) {
        found.owners[i] = owners.emplace_back(i);
      } else if (contains(regions[*met], regions[i])) {
        found.owners[i] = *met;
      } else {
        found.clash = std::minmax(*met, i);
        return found;
      }
    }
  }
  return found;
}

bool failPartialOverlap(const std::string &firstPath, const std::string &secondPath) {
  return fail(ErrorCode::Shape,
              "the leaves '" + firstPath + "' and '" + secondPath +
                  "' overlap only in part, so they are neither one weight nor two; copy() one of "
                  "them, or also hold the tensor that they are views of");
}

} // namespace oblea::rt
