#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/plan/Plan.h"

namespace oblea {
class Batcher;
class DagBuilder;
class IndexSpace;
class Pullback;
class Pushforward;
struct Position;
} // namespace oblea

#include "passes/dag/Interfaces.h.inc"

namespace oblea {

/// Reports that a node lacks what `rule` names. Always gives failure.
LogicalResult reportMissingRule(Operation *op, const Twine &rule);

/// Converts what the views look at, so that a matrix and its transpose share one conversion.
/// Gives the result and that conversion.
std::pair<Value, Value> castUnderViews(DagBuilder &dag, Value value, Type element);

} // namespace oblea
