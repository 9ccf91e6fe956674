// What one flat array holds, as pieces of DAG values. A store replaces pieces and a load joins
// them, so neither costs more than the window that it may touch.
#pragma once

#include "frontend/uir/Graph.h"
#include "passes/dag/DagBuilder.h"

#include <map>

namespace oblea::uir {

/// The format lets all loads of a version come before its store, so one version at a time is
/// enough.
class Contents {
public:
  /// All values here have rank 1.
  explicit Contents(Value initial) { pieces[0] = {initial, 0, ir::sizeOf(initial)}; }

  /// `offset` is an i64 scalar within `bounds`, and is not used if they are exact.
  Value load(DagBuilder &dag, Value offset, Interval bounds, int64_t size);
  void store(DagBuilder &dag, Value offset, Interval bounds, Value value);

private:
  struct Piece {
    Value source;
    int64_t start;
    int64_t size;
  };
  /// By the position in the array at which each begins.
  using Pieces = std::map<int64_t, Piece>;

  /// Makes a piece begin at `position`, unless the array ends there.
  Pieces::iterator splitAt(int64_t position);
  Value read(DagBuilder &dag, int64_t begin, int64_t end);
  void write(int64_t begin, Value value);

  Pieces pieces;
};

} // namespace oblea::uir
