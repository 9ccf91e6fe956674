// Which nodes lie between variables and what is computed from them.
#pragma once

#include "passes/dag/DagBuilder.h"

namespace oblea {

/// For a gradient that is nested this deep. A node without a derivative may pass any.
bool passesGradient(Operation *op, unsigned operand, uint64_t depth);

/// The nodes on paths from `variables` to `roots`, each after its operands. The order follows from
/// the graph's structure alone, so sums of gradients do not depend on what surrounds it. With
/// `gradientDepth`, only the paths that a gradient nested so deep flows along count.
SmallVector<Operation *> nodesBetween(const DagBuilder &dag, ArrayRef<Value> variables,
                                      ArrayRef<Value> roots, std::optional<uint64_t> gradientDepth);

/// `rebuilt` if it is still the op that `old` is, with only other operands. Else `old`.
Operation *sameKindOr(Operation *rebuilt, Operation *old);

/// Those of the variables that some gradient of `value` flows to.
DenseSet<Value> variablesReaching(const DagBuilder &dag, ArrayRef<Value> variables, Value value);

} // namespace oblea
