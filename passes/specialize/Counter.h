// Finds the variable that counts a loop's rounds, as `i` does in `for (i = a; i < b; i += 2)`.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

/// The condition of a loop's test.
inline Value testOf(ir::LoopOp loop) {
  return cast<ir::ConditionOp>(loop.getTest().front().back()).getCondition();
}

/// A guess from the look of the loop, which `isConfirmed` has to bear out.
class Counter {
public:
  /// To be called when the loop's test has just run.
  static std::optional<Counter> guess(Specializer &s, ir::LoopOp loop);

  /// Tells `Ranges` about the counter's stand-in in a round.
  void assume(Specializer &s, Value standIn) const;
  /// To be called after the test that ends that round.
  bool isConfirmed(Specializer &s, Value standIn) const;

  Cell *cell = nullptr;
  /// An int64 that is no data, and is not 0.
  Abstract step;
  /// How many rounds the test allows, unless that depends on data.
  std::optional<Abstract> rounds;
  /// In the rounds, the counter lies between these.
  Abstract low;
  Abstract high;
  /// The test asks for nothing else.
  bool isWholeTest = true;

private:
  static std::optional<Counter> guessFrom(Specializer &s, ir::LoopOp loop, Value condition);

  Value limitInSource;
  Abstract limit;
  Abstract holds;
};

} // namespace oblea::specializer
