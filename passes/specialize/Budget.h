// The limits of one specialization.
#pragma once

#include "passes/specialize/Mode.h"

namespace oblea::specializer {

constexpr size_t mostDagNodes = 1'000'000;
constexpr size_t mostUnrolledSteps = 20'000'000;
constexpr size_t mostNestedCalls = 10'000;
/// For the DAG and the abstract heap together.
constexpr size_t mostSpecializerBytes = size_t{512} << 20;

class Budget {
public:
  Budget(DagBuilder &dag, Mode &mode) : dag(dag), mode(mode) {}

  bool checkLimits();

  /// An estimate of the memory in use, apart from the DAG.
  size_t bytes = 0;
  /// Of the prologue.
  size_t instructions = 0;
  /// The ops of the user's own functions that have run.
  size_t ownSteps = 0;

private:
  DagBuilder &dag;
  Mode &mode;
  size_t steps = 0;
};

} // namespace oblea::specializer
