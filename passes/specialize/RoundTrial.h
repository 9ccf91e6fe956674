// Tries the round of one loop, and builds the `oblea.repeat`. See Rolling.h.
#pragma once

#include "passes/specialize/CarriedItems.h"
#include "passes/specialize/CarriedObjects.h"

namespace oblea::specializer {

class RoundTrial {
public:
  RoundTrial(Specializer &s, ir::LoopOp op, const Abstract &test, std::optional<Counter> counter);

  /// Leaves everything as it was.
  std::optional<Obstacle> run();
  /// The call fails, whether or not the loop unrolls.
  bool hasFailed() const { return failed; }
  /// The obstacle is only that unrolling is faster.
  bool prefersUnrolling() const { return isBetterUnrolled; }
  /// After a run without an obstacle: takes the loop's effects on.
  bool commit();

private:
  enum class Outcome : uint8_t { Done, Again, Blocked };

  void guessCarried();
  Outcome tryOnce();
  void putStandIns();
  Outcome follow();
  Outcome explainFailure(size_t arraysBefore);
  Outcome findNewCells();
  Outcome carryOn(Value returns);
  Outcome countRounds(bool hasExits);
  bool fitsInKernel() const;
  bool fusesAcrossRounds();
  Outcome block(std::string reason, bool mayPass = false);
  bool commitCells(ir::RepeatOp loop);

  Specializer &s;
  ir::LoopOp op;
  Frame &frame;
  Abstract test;
  std::optional<Counter> counter;
  RoundScope scope;
  Journal journal;
  CarriedItems items;
  CarriedObjects objects;
  /// The cells that rounds change, with their stand-ins. Those of tensors have none.
  llvm::MapVector<Cell *, Value> cells;
  Obstacle obstacle;
  bool failed = false;
  bool isBetterUnrolled = false;

  // From the last try.

  std::optional<Round> round;
  std::optional<CarriedTensors> tensors;
  Value again;
  /// With stand-ins for their conditions and values.
  std::vector<Check> checks;
  /// Stand-ins for whether the loop has returned, and for a scalar that it returns.
  Value hasReturned;
  Abstract result;
  /// If it returns a carried object, the cell of that.
  Cell *resultHolder = nullptr;
  /// Whether it can end in any other way.
  bool canEnd = true;
  size_t ownSteps = 0;
};

} // namespace oblea::specializer
