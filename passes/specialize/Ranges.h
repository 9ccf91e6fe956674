// What is known of the integers that follow from the counters of loops. It lets a position go
// without a check, and gives `slice(0, i, i + 3)` its length. The prologue guards what is relied
// on.
#pragma once

#include "passes/specialize/Scalars.h"

namespace oblea::specializer {

/// An integer that is `scale * base + offset`, and lies from `low` to `high`. None of the four is
/// data.
struct Range {
  /// Null if the integer is no data either.
  Value base;
  Abstract scale;
  Abstract offset;
  Abstract low;
  Abstract high;
  /// Whether all numbers on the way are so small that nothing has wrapped. Else the rest is void.
  Abstract holds;
};

class Ranges {
public:
  explicit Ranges(Scalars &scalars) : scalars(scalars) {}

  /// Any data is a base, though one without bounds.
  std::optional<Range> rangeOf(const Abstract &integer);
  /// Declares the range of a loop's counter.
  void assume(Value counter, const Abstract &low, const Abstract &high, const Abstract &holds);
  /// Follows a primitive that has been applied.
  void note(ir::MapKind kind, Arguments inputs, const Abstract &result);

  /// These four use what is known where they can, and else compute on data.
  Abstract fromEnd(const Abstract &position, const Abstract &extent);
  Abstract clamp(const Abstract &position, const Abstract &extent);
  Abstract atLeastZero(const Abstract &integer);
  Abstract difference(const Abstract &left, const Abstract &right);
  /// The difference if it is no data, provided that nothing wraps.
  std::optional<Abstract> distance(const Abstract &left, const Abstract &right);
  /// Whether data is sure to lie from `low` to `high`.
  bool isWithin(const Abstract &integer, int64_t low, const Abstract &high);
  /// Whether an integer, which need not be data, is sure to be this or more.
  bool isAtLeast(const Abstract &integer, int64_t low);
  /// Whether two integers are sure to be equal.
  bool areEqual(const Abstract &left, const Abstract &right);

  /// On the numbers of a range, as int64.
  Abstract apply(ir::MapKind kind, const Abstract &left, const Abstract &right);
  Abstract isSmall(const Abstract &number);

private:
  std::optional<Range> combine(ir::MapKind kind, const Range &left, const Range &right,
                               Value result);

  Scalars &scalars;
  DenseMap<Value, Range> ranges;
};

} // namespace oblea::specializer
