#pragma once

#include <cstdint>
#include <string_view>

namespace oblea::ir {

/// One record of MapOps.td.
struct MapInfo {
  /// `Integers` includes booleans.
  enum Elements : uint8_t { Any, Floats, Integers, Int64 };
  enum Result : uint8_t { Same, Boolean, SameWidth, AnyElement };

  unsigned arity;
  /// What its operands may be, apart from a select's condition.
  Elements elements;
  /// The result's element type, given that of the operands.
  Result gives;
  /// Roughly how many vector instructions it takes, on floats and on integers.
  int64_t cost;
  int64_t integerCost;
  /// Host code calls it, where it repeats the code of a short one.
  bool isLong;
  /// Its code has branches or loops.
  bool branches;
  /// What a `CastPolicy` is asked about it; empty if it is never narrowed.
  std::string_view policyName;
};

} // namespace oblea::ir
