// The calls that are being evaluated, and where they are in the source.
#pragma once

#include "passes/specialize/Mode.h"

namespace oblea::specializer {

/// Where the paths that leave by `break`, `continue` or `return` wait.
struct Exit {
  Fork *waiting = nullptr;
};

struct Loop {
  Exit breaks;
  Exit continues;
};

struct Frame {
  Frame *caller = nullptr;
  Operation *current = nullptr;
  bool inLibrary = false;
  size_t depth = 0;
  DenseMap<Value, Abstract> values = DenseMap<Value, Abstract>();
  /// Only forks that end within the call can refer to these cells.
  DenseMap<Value, std::unique_ptr<Cell>> variables = DenseMap<Value, std::unique_ptr<Cell>>();
  SmallVector<Loop *> loops;
  Cell result;
  Exit returns;
};

Location copyInto(mlir::MLIRContext &context, Location location);

class CallStack {
public:
  explicit CallStack(DagBuilder &dag) : dag(dag) {}

  /// The ops that the user's functions are at, innermost first.
  SmallVector<Operation *> calls() const;
  /// Those as the location of a check.
  Location traceOf(ArrayRef<Operation *> ops);
  /// A location of the program in the DAG's context.
  Location placeOf(Location location);

  /// The innermost one.
  Frame *frame = nullptr;

private:
  DagBuilder &dag;
  DenseMap<Location, Location> places;
  DenseMap<Operation *, mlir::LocationAttr> frames;
};

} // namespace oblea::specializer
