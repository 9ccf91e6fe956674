// Finds matrix products. The format has none of its own: `matmul`, and each of its gradients, is
// a sum over the first axis of two broadcast matrices multiplied.
#pragma once

#include "frontend/uir/Graph.h"
#include "passes/dag/DagBuilder.h"

namespace oblea::uir {

/// Null unless the sum is such a product, whose bits it keeps. `values` is by node.
Value lowerAsProduct(DagBuilder &dag, const Node &sum, ArrayRef<Value> values);

} // namespace oblea::uir
