// Two counted loops, one inside the other, over a rectangle of positions that move with both.
#pragma once

#include "passes/host/CountedLoop.h"

namespace oblea::host {

struct Nest {
  /// The parts of an outer round, in their order.
  enum Part : uint8_t { Before, Within, After };
  enum Level : uint8_t { Outer, Inner };

  struct Access {
    mutable ir::BuiltinOp op;
    Part part;
    /// By level, of each index.
    std::array<SmallVector<int, 2>, 2> paces = {};

    bool writes() const;
    bool moves(Level level) const;
  };

  /// Nothing in it can fail once its positions are in range, and its outer rounds share no variable
  /// but the counter.
  static std::optional<Nest> of(ir::LoopOp loop, const ElementAccess &elements);

  CountedLoop inner;
  CountedLoop outer;
  /// By part; without the scopes around the inner loop, and without its test.
  std::array<SmallVector<Operation *>, 3> ops = {};
  SmallVector<Access> accesses = {};
};

} // namespace oblea::host
