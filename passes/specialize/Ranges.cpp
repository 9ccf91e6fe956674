#include "passes/specialize/Ranges.h"

namespace oblea::specializer {

using ir::MapKind;

/// The sum of two such numbers fits an int32, and their product an int64.
constexpr int64_t largestSmall = (1 << 30) - 1;

Abstract Ranges::apply(MapKind kind, const Abstract &left, const Abstract &right) {
  return scalars.compute(kind, {left, right}, kind == MapKind::And ? DType::Bool : DType::Int64);
}

Abstract Ranges::isSmall(const Abstract &number) {
  return apply(MapKind::And, apply(MapKind::Le, Abstract::constant(-largestSmall), number),
               apply(MapKind::Le, number, Abstract::constant(largestSmall)));
}

std::optional<Range> Ranges::rangeOf(const Abstract &integer) {
  if (!integer.isKnown()) {
    auto found = ranges.find(integer.node);
    if (found != ranges.end())
      return found->second;
    Abstract zero = Abstract::constant(0);
    if (integer.kind == Abstract::Data)
      return Range{integer.node, Abstract::constant(1),
                   zero,         zero,
                   zero,         Abstract::constant(0, DType::Bool)};
    return std::nullopt;
  }
  // A slot holds any integer as an int64.
  Abstract wide = integer;
  wide.type = DType::Int64;
  return Range{{}, Abstract::constant(0), wide, wide, wide, isSmall(wide)};
}

void Ranges::assume(Value counter, const Abstract &low, const Abstract &high,
                    const Abstract &holds) {
  ranges[counter] = {counter, Abstract::constant(1), Abstract::constant(0), low, high, holds};
}

std::optional<Range> Ranges::combine(MapKind kind, const Range &left, const Range &right,
                                     Value result) {
  Range range{.base = left.base ? left.base : right.base};
  if (kind == MapKind::Add || kind == MapKind::Sub) {
    range.scale = apply(kind, left.scale, right.scale);
    range.offset = apply(kind, left.offset, right.offset);
    range.low = apply(kind, left.low, kind == MapKind::Add ? right.low : right.high);
    range.high = apply(kind, left.high, kind == MapKind::Add ? right.high : right.low);
    if (left.base && right.base && left.base != right.base)
      std::tie(range.base, range.scale, range.offset) =
          std::tuple(result, Abstract::constant(1), Abstract::constant(0));
  } else if (kind == MapKind::Mul && (!left.base || !right.base)) {
    const Range &varying = left.base ? left : right;
    const Abstract &factor = left.base ? right.offset : left.offset;
    range.scale = apply(kind, varying.scale, factor);
    range.offset = apply(kind, varying.offset, factor);
    std::array ends = {apply(kind, varying.low, factor), apply(kind, varying.high, factor)};
    range.low = apply(MapKind::Min, ends[0], ends[1]);
    range.high = apply(MapKind::Max, ends[0], ends[1]);
  } else {
    return std::nullopt;
  }
  range.holds = apply(MapKind::And, apply(MapKind::And, left.holds, right.holds),
                      apply(MapKind::And, isSmall(range.low), isSmall(range.high)));
  return range;
}

void Ranges::note(MapKind kind, Arguments inputs, const Abstract &result) {
  auto isFollowed = [&](const Abstract &input) {
    return input.isKnown() || llvm::is_contained({DType::Int32, DType::Int64}, input.type);
  };
  if (result.isKnown() || !isFollowed(result) || ranges.contains(result.node) ||
      !llvm::all_of(inputs, isFollowed))
    return;
  if (kind == MapKind::Max && inputs[1] == Abstract::constant(0) && isAtLeast(inputs[0], 0))
    ranges[result.node] = rangeOf(inputs[0]).value();
  if (!llvm::is_contained({MapKind::Cast, MapKind::Add, MapKind::Sub, MapKind::Mul}, kind))
    return;
  std::optional<Range> range = rangeOf(inputs[0]);
  if (std::optional<Range> other = kind == MapKind::Cast ? std::nullopt : rangeOf(inputs[1]);
      range && other)
    range = combine(kind, *range, *other, result.node);
  if (range)
    ranges[result.node] = *range;
}

bool Ranges::isWithin(const Abstract &integer, int64_t low, const Abstract &high) {
  std::optional<Range> range = integer.isKnown() ? std::nullopt : rangeOf(integer);
  if (!range || !high.isKnown() || range->holds == Abstract::constant(0, DType::Bool))
    return false;
  Abstract inside = apply(MapKind::And, apply(MapKind::Le, Abstract::constant(low), range->low),
                          apply(MapKind::Le, range->high, high));
  return scalars.pin(apply(MapKind::And, range->holds, inside), "") == 1;
}

bool Ranges::isAtLeast(const Abstract &integer, int64_t low) {
  return integer.isKnown()
             ? scalars.pin(apply(MapKind::Le, Abstract::constant(low), integer), "") == 1
             : isWithin(integer, low, Abstract::constant(largestSmall));
}

bool Ranges::areEqual(const Abstract &left, const Abstract &right) {
  if (left == right)
    return true;
  Abstract gap = difference(left, right);
  return gap.isKnown() && scalars.pin(apply(MapKind::Eq, gap, Abstract::constant(0)), "") == 1;
}

Abstract Ranges::fromEnd(const Abstract &position, const Abstract &extent) {
  if ((position.kind == Abstract::Constant && position.bits >= 0) ||
      isWithin(position, 0, Abstract::constant(largestSmall)))
    return position;
  std::array inputs = {position, extent};
  Abstract moved = scalars.compute(MapKind::Add, inputs);
  note(MapKind::Add, inputs, moved);
  if (position.kind == Abstract::Constant ||
      isWithin(position, -largestSmall, Abstract::constant(-1)))
    return moved;
  return scalars.compute(
      MapKind::Select,
      {scalars.compute(MapKind::Lt, {position, Abstract::constant(0)}), moved, position});
}

Abstract Ranges::clamp(const Abstract &position, const Abstract &extent) {
  if (position == Abstract::constant(0) || position == extent || isWithin(position, 0, extent))
    return position;
  return apply(MapKind::Min, apply(MapKind::Max, position, Abstract::constant(0)), extent);
}

Abstract Ranges::atLeastZero(const Abstract &integer) {
  return !integer.isKnown() && isAtLeast(integer, 0)
             ? integer
             : apply(MapKind::Max, integer, Abstract::constant(0));
}

std::optional<Abstract> Ranges::distance(const Abstract &left, const Abstract &right) {
  std::optional<Range> first = left.isKnown() ? std::nullopt : rangeOf(left);
  std::optional<Range> second = right.isKnown() ? std::nullopt : rangeOf(right);
  if (!first || !second || first->base != second->base ||
      scalars.pin(apply(MapKind::Eq, first->scale, second->scale), "") != 1)
    return std::nullopt;
  return apply(MapKind::Sub, first->offset, second->offset);
}

Abstract Ranges::difference(const Abstract &left, const Abstract &right) {
  if (right == Abstract::constant(0))
    return left;
  std::optional<Abstract> known = distance(left, right);
  Abstract most = Abstract::constant(largestSmall);
  if (known && isWithin(left, -largestSmall, most) && isWithin(right, -largestSmall, most))
    return *known;
  Abstract result = apply(MapKind::Sub, left, right);
  note(MapKind::Sub, {left, right}, result);
  return result;
}

} // namespace oblea::specializer
