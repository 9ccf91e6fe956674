// The path through the code that is being followed, and those that wait. A waiting path keeps what
// it saw in each cell that has changed since.
#pragma once

#include "passes/specialize/Mode.h"

namespace oblea::specializer {

class Paths {
public:
  Paths(DagBuilder &dag, Mode &mode) : dag(dag), mode(mode) {}

  void write(Cell &cell, Abstract value);
  /// For a value that equals the old one unless the current path is taken, so that no join has to
  /// choose between the two.
  void writeForAll(Cell &cell, Abstract value);
  /// Puts back what the journal has seen change.
  void undo();
  Fork *fork(Value condition);
  Fork take(Fork *waiting);
  void switchTo(Fork *waiting);
  Value onThisPath(Value condition);

  /// Orders cells, objects, forks and calls.
  uint64_t clock = 1;
  /// When the current path is taken; null means always.
  Value current;
  /// The current path has left by a jump, or has faulted.
  bool gone = false;
  size_t jumps = 0;
  /// The earliest birth among the cells written during the current call.
  uint64_t oldestWrite = std::numeric_limits<uint64_t>::max();
  /// Oldest first.
  std::vector<std::unique_ptr<Fork>> forks;
  /// These count the writes to objects, and to storages.
  size_t heapVersion = 0;
  size_t storageVersion = 1;
  /// Of the innermost round that is being tried.
  Journal *journal = nullptr;

private:
  void change(Cell &cell, Abstract value);

  DagBuilder &dag;
  Mode &mode;
};

} // namespace oblea::specializer
